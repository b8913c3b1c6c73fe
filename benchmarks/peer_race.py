"""Score and time every ONNX file in the current folder. peers.py runs this in the peers' environment.

Each side goes from a file's path to its boxes through its own Python interface, on the same ONNX Runtime, in turns.
"""

import sys
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import openvino
from ultralytics import YOLO

from hmdnet import Detections, Detector
from hmdnet.runtime.accuracy import AP_MIN_SCORE, Accuracy
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.onnx_backend import OnnxBackend
from hmdnet.runtime.pictures import is_picture, list_files, read_header
from hmdnet.tables import render_table

CLASSES, SCORE = ("marker",), 0.25  # the peers' default threshold
TURNS, FRAMES_A_TURN, LARGE_FRAMES_A_TURN = 7, 48, 12
PIXELS_OF_A_LARGE_FRAME = 4e6


class Ours:
    def __init__(self, file: Path) -> None:
        self._detector = Detector(OnnxBackend(file.read_bytes()), CLASSES, SCORE)

    def one(self, path: Path, score: float = SCORE) -> Detections:
        return self._detector(path, score)

    def many(self, paths: list[Path]) -> int:
        return sum(map(len, self._detector.each(paths)))


class Peer:
    def __init__(self, file: Path) -> None:
        size = onnxruntime.InferenceSession(file).get_inputs()[0].shape[2:]
        self._predict = partial(YOLO(file, task="detect").predict, imgsz=size, device="cpu", verbose=False)

    def one(self, path: Path, score: float = SCORE) -> Detections:
        boxes = self._predict(str(path), conf=score)[0].boxes.numpy()
        return Detections(boxes.xyxy, boxes.conf, boxes.cls.astype(np.int64), CLASSES)

    def many(self, paths: list[Path]) -> int:
        # A list of paths would be read whole, as one batch. A file that lists them is streamed, as a folder is.
        Path("frames.txt").write_text("\n".join(map(str, paths)))
        return sum(len(result.boxes) for result in self._predict("frames.txt", conf=SCORE, stream=True))


def accuracy_row(side: Ours | Peer) -> list[str]:
    def labels_of(picture: Path) -> Labels:
        text = Path(f"data/test/labels/{picture.stem}.txt").read_text()
        rows = np.array(text.split(), float).reshape(-1, 5)[:, 1:] * (read_header(picture, "").upright_wh * 2)
        return Labels.of(np.hstack([rows[:, :2] - rows[:, 2:] / 2, rows[:, :2] + rows[:, 2:] / 2]), [0] * len(rows))

    pairs = {file: (labels_of(file), side.one(file, AP_MIN_SCORE)) for file in list_files(Path("data/test/images"))}
    whole = Accuracy(*zip(*pairs.values(), strict=True), CLASSES)
    trucks = Accuracy(*zip(*(pairs[file] for file in pairs if file.name.startswith("Truck")), strict=True), CLASSES)
    interval = "{:.1f} to {:.1f}".format(*whole.ap50_interval())
    return [f"{whole.ap50:.1f} ({interval})", f"{whole.ap50_95:.1f}", f"{trucks.ap50:.1f}"]


def in_turns(jobs: dict[str, Callable[[], object]], frames: int) -> dict[str, float]:
    """Milliseconds a frame, in each job's median turn."""
    times = defaultdict(list)
    for _ in range(1 + TURNS):
        for name, job in jobs.items():
            time.sleep(0.05)  # until the last one's threads have stopped spinning
            times[name].append(timeit.timeit(job, number=1) * 1000 / frames)
    return {name: float(np.median(own[1:])) for name, own in times.items()}


def frame_columns(sides: dict[str, Ours | Peer], folder: Path) -> dict[str, dict[str, float]]:
    files = list(filter(is_picture, list_files(folder)))
    width, height = read_header(files[0], "").upright_wh
    count = LARGE_FRAMES_A_TURN if width * height > PIXELS_OF_A_LARGE_FRAME else FRAMES_A_TURN
    paths = list(islice(cycle(files[:: max(1, len(files) // count)]), count))
    kind = f"{width}x{height}, {np.mean([path.stat().st_size for path in paths]) / 1e3:.0f} kB"
    singly = {name: lambda side=side: list(map(side.one, paths)) for name, side in sides.items()}
    together = {name: partial(side.many, paths) for name, side in sides.items()}
    return {f"{kind}, one by one": in_turns(singly, count), f"{kind}, as a folder": in_turns(together, count)}


def network_columns(files: dict[str, Path]) -> dict[str, dict[str, float]]:
    runtimes = {"ONNX Runtime": {}, "OpenVINO": {}}
    for name, file in files.items():
        session = onnxruntime.InferenceSession(file)
        (given,) = session.get_inputs()
        feed = {given.name: np.zeros(given.shape, np.uint8 if "uint8" in given.type else np.float32)}
        # Left alone, it would compute in bfloat16 on some CPUs, which is not what was scored.
        hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        compiled = partial(openvino.compile_model(file, "CPU", hints), feed, share_inputs=True, share_outputs=True)
        for jobs, once in zip(runtimes.values(), (partial(session.run, None, feed), compiled), strict=True):
            jobs[name] = partial(timeit.timeit, once, number=FRAMES_A_TURN // 2)
    return {f"network alone, {runtime}": in_turns(jobs, FRAMES_A_TURN // 2) for runtime, jobs in runtimes.items()}


def main() -> None:
    files = {file.stem: file for file in sorted(Path().glob("*.onnx"))}
    sides = {name: (Ours if name.startswith("hmdnet") else Peer)(file) for name, file in files.items()}
    scores = [[name, *accuracy_row(side)] for name, side in sides.items()]
    cv2.setNumThreads(-1)  # Ultralytics switches OpenCV's threads off for the whole process

    times = network_columns(files)
    for folder in sys.argv[1:]:
        times |= frame_columns(sides, Path(folder))
    rows = []
    for title, ms in times.items():
        peer = min(ms[name] for name, side in sides.items() if isinstance(side, Peer) and "int8" not in name)
        rows.append([title, *(f"{ms[name]:.2f} ({peer / ms[name]:.1f}x)" for name in sides)])
    tables = (
        render_table(("placards, test", "AP50", "AP50-95", "Truck* AP50"), scores),
        render_table(("ms a frame (against the faster FP32 peer)", *sides), rows),
    )
    Path("race.txt").write_text("\n".join(tables))


if __name__ == "__main__":
    main()
