"""Where a frame's time goes, and what each way of calling a model costs beside the network alone.

python benchmarks/frame.py BUNDLE PICTURE...
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import cv2

from hmdnet import Detector
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.nms import suppress
from hmdnet.runtime.pictures import decode
from hmdnet.tables import render_table

FOLDER_SIZE = 300


def median_ms(work: Callable[[], object], repeats: int = 100) -> float:
    return 1000 * statistics.median(timeit.repeat(work, number=1, repeat=repeats))


def command_ms(*arguments: object) -> float:
    command = ["hmdnet", *map(str, arguments)]
    return median_ms(lambda: subprocess.run(command, check=True, capture_output=True), repeats=3)


def measure(bundle: str, path: Path) -> dict[str, float]:
    detector = Detector.load(bundle)
    size, data, array = detector.backend.input_wh, path.read_bytes(), cv2.imread(str(path))
    picture = decode(data, path.name, size)
    pixels, placement = letterbox(picture, size)
    raw = detector.backend(pixels)
    times = {
        "network": median_ms(lambda: detector.backend(pixels)),
        "decoding": median_ms(lambda: decode(data, path.name, size)),
        "letterbox": median_ms(lambda: letterbox(picture, size)),
        "NMS": median_ms(lambda: placement.to_source(suppress(*raw, detector.classes, detector.score_threshold))),
        "Detector(array)": median_ms(lambda: detector(array)),
        "Detector(path)": median_ms(lambda: detector(path)),
        "cv2.imread alone": median_ms(lambda: cv2.imread(str(path)), 20),
        "hmdnet detect, cold start": command_ms("detect", path, "--model", bundle),
    }
    with tempfile.TemporaryDirectory() as folder:
        for number in range(FOLDER_SIZE + 1):
            shutil.copyfile(path, Path(folder, f"{number}{path.suffix}"))
        whole = command_ms("detect", folder, "--model", bundle)
    return times | {"hmdnet detect, each further file": (whole - times["hmdnet detect, cold start"]) / FOLDER_SIZE}


def main() -> None:
    bundle, *pictures = sys.argv[1:]
    columns = [measure(bundle, Path(picture)) for picture in pictures]
    sizes = ["{1}x{0}".format(*cv2.imread(picture).shape) for picture in pictures]
    rows = [(name, *(f"{ms[name]:.2f} ({ms[name] / ms['network']:.2f}x)" for ms in columns)) for name in columns[0]]
    print(render_table(("ms (times the network's)", *sizes), rows))


if __name__ == "__main__":
    main()
