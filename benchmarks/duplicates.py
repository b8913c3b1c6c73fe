"""How many altered copies ingest keeps with their originals, by their pixels alone, and how many others it joins.

python benchmarks/duplicates.py FOLDER_OF_UNRELATED_PICTURES
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from hmdnet.data.dataset import Dataset, Sample
from hmdnet.data.decoding import Cache, decode_dataset
from hmdnet.data.duplicates import find_links, groups_of
from hmdnet.data.looks import Looks
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.pictures import is_picture, list_files
from hmdnet.tables import render_table


def warped(pixels: np.ndarray, zoom: float = 1, degrees: float = 0) -> np.ndarray:
    height, width = pixels.shape[:2]
    return cv2.warpAffine(pixels, cv2.getRotationMatrix2D((0.4 * width, 0.6 * height), degrees, zoom), (width, height))


ALTERATIONS = {
    "half the size, JPEG quality 50": lambda pixels: cv2.imdecode(
        cv2.imencode(".jpg", cv2.pyrDown(pixels), [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_COLOR
    ),
    "mirrored and on its side": cv2.transpose,
    "grey": lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY),
    "30% darker": lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.7),
    "30% brighter": lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.3),
    "cropped by 5%": lambda pixels: warped(pixels, zoom=1 / 0.95),
    "cropped by 10%": lambda pixels: warped(pixels, zoom=1 / 0.9),
    "cropped by 20%": lambda pixels: warped(pixels, zoom=1 / 0.8),
    "tilted by 5 degrees": lambda pixels: warped(pixels, degrees=5),
    "tilted by 15 degrees": lambda pixels: warped(pixels, degrees=15),
}


def groups(pictures: list[np.ndarray]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        samples = []
        for number, pixels in enumerate(pictures):
            name = "".join(chr(ord("a") + int(digit)) for digit in str(number)) + ".jpg"  # digits hint at a video
            cv2.imwrite(Path(scratch, name), pixels)
            samples.append(Sample(name, f"{scratch}/{name}", pixels.shape[1::-1], Labels.of()))
        cache = Cache(Path(scratch, "cache"), keeps_pixels=False)
        decoded = decode_dataset(Dataset(Path(scratch), "", (), samples), (640, 640), cache)
        looks = Looks.of(map(decoded.thumbnail, range(len(samples))), len(samples))
        return groups_of(len(samples), find_links(decoded, looks))


def main() -> None:
    originals = [cv2.imread(file) for file in list_files(Path(sys.argv[1])) if is_picture(file)]
    rows = []
    for name, alter in ALTERATIONS.items():
        own, copies = np.split(groups([*originals, *map(alter, originals)]), 2)
        rows.append((name, f"{(own == copies).mean():.0%}", len(own) - len(set(own))))
    print(render_table(("copy", "found", "originals joined"), rows))


if __name__ == "__main__":
    main()
