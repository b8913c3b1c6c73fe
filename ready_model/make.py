"""Remake the ready model: run the pipeline in DIR, and put its bundle into the package.

python ready_model/make.py DIR PLACARDS PLATES PHOTOS

docs/ready-model.md says what the three datasets are. Run it again to go on after an interruption.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import cv2
from signs import with_signs

from hmdnet.data.synthetic import synthetic_frame
from hmdnet.export.packing import with_checks
from hmdnet.pipeline.params import edit_params
from hmdnet.runtime.bundle import Bundle
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.pictures import Picture, to_jpeg
from hmdnet.runtime.runnable import READY_FOLDER, Runnable

# dayride_type1_001 is in neither: benchmarks/ready.py counts false alarms on it.
VIDEOS = {"train": ("dayride_type1_002", "nightride_type3_001"), "val": ("dayride_type1_003",)}
SIGNS_A_PICTURE = 4
SETTINGS = {
    "data.source": "data/raw",
    "data.merge": ["placards"],
    "data.backgrounds": ["backgrounds"],
    "budget.gflops": 0.5,
    "budget.parameters": 165000,  # more would take the bundle past 2 MB
    # Vehicles are a fifth of the placards' photos, and the indoor ones are named image*.
    "training.weights": {"/Truck": 4, "/image\\d": 0.7, "/dayride": 3, "/nightride": 0.7, "/photo-voc": 1.5},
}


def write_backgrounds(folder: Path, plates: Path, photos: Path) -> None:
    """Each picture as it is, and again with drawn road signs."""
    files = {
        folder / split / frame.name: frame
        for split, videos in VIDEOS.items()
        for video in videos
        for frame in plates.rglob(f"{video}*.jpg")
    }
    files |= {folder / "train" / f"photo-voc-{photo.name}": photo for photo in photos.glob("*.jpg")}
    for copy, original in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, copy)
        signed = with_signs(cv2.imread(str(original)), SIGNS_A_PICTURE, Random(copy.name))
        cv2.imwrite(str(copy.with_stem(f"{copy.stem}-signs")), signed)


def drawn_checks(bundle: Bundle) -> dict[str, bytes]:
    """In place of the validation photos, which are not ours to ship: two generated frames with a box in them."""
    detector, size = Detector.of(Runnable(bundle)), bundle.manifest.input_wh
    frames = (letterbox(Picture.from_array(synthetic_frame(Random(seed))[0]), size)[0] for seed in range(200))
    files = (to_jpeg(frame, 70) for frame in frames)
    return dict(zip(("check-1.jpg", "check-2.jpg"), filter(lambda file: len(detector(file)), files), strict=False))


def main() -> None:
    folder, placards, plates, photos = map(Path, sys.argv[1:])
    if not folder.exists():
        subprocess.run(["hmdnet", "init", folder, "--preset", "placards"], check=True)
        shutil.copytree(placards, folder / "data/raw/placards")
        write_backgrounds(folder / "data/raw/backgrounds", plates, photos)
        subprocess.run(["dvc", "add", "data/raw/placards", "data/raw/backgrounds"], cwd=folder, check=True)
    edit_params(folder / "params.yaml", SETTINGS)
    subprocess.run(["dvc", "repro"], cwd=folder, check=True)

    made = Bundle.load(folder / "build/bundle")
    ready = with_checks(made, drawn_checks(made))
    shutil.rmtree(READY_FOLDER, ignore_errors=True)
    ready.save(READY_FOLDER)
    print(f"wrote {READY_FOLDER}, {sum(map(len, ready.files.values())) / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
