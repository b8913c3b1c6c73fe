"""How a model does on vehicles, on distant markers, and on ordinary roads.

python benchmarks/ready.py MODEL val|test PLACARDS PLATES

Choices are made with `val`, whose road is the video that the ready model's validation split has.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import binomtest

from hmdnet import Detector
from hmdnet.data.dataset import Sample
from hmdnet.data.reader import read_dataset
from hmdnet.runtime.accuracy import AP_MIN_SCORE, Accuracy
from hmdnet.runtime.detections import Labels
from hmdnet.tables import render_table

ROADS = {"val": "dayride_type1_003", "test": "dayride_type1_001"}
MARKER_SIDES = (20, 30)  # pixels


def shrunk(samples: list[Sample], roads: list[Path], frame_wh: tuple[int, int]) -> Iterator[tuple[np.ndarray, Labels]]:
    """Each photo set into a road frame, at a scale that gives its median marker such a side, or else fits the frame."""
    random = np.random.default_rng(0)
    for sample in (sample for sample in samples if len(sample.labels)):
        xyxy = sample.labels.xyxy
        side = np.median(np.sqrt((xyxy[:, 2:] - xyxy[:, :2]).prod(1)))
        zoom = min(random.uniform(*MARKER_SIDES) / side, *np.divide(frame_wh, sample.size_wh))
        width, height = size_wh = np.multiply(sample.size_wh, zoom).round().astype(int)
        left, top = random.integers(np.subtract(frame_wh, size_wh) + 1)
        frame = cv2.resize(cv2.imread(str(random.choice(roads))), frame_wh, interpolation=cv2.INTER_AREA)
        photo = cv2.resize(cv2.imread(sample.file), size_wh, interpolation=cv2.INTER_AREA)
        frame[top : top + height, left : left + width] = photo
        yield frame, Labels.of(xyxy * np.tile(size_wh / sample.size_wh, 2) + [left, top] * 2, [0] * len(xyxy))


def main() -> None:
    model, split, placards, plates = sys.argv[1:]
    detector, roads = Detector.load(model), sorted(Path(plates).rglob(f"{ROADS[split]}*.jpg"))
    photos = [sample for sample in read_dataset(Path(placards)).as_one_class().samples if sample.split == split]
    trucks = [sample for sample in photos if Path(sample.name).name.startswith("Truck")]

    rows = []
    for name, samples in {"all": photos, "Truck*": trucks}.items():
        sets = {name: ((sample.file, sample.labels) for sample in samples)}
        sets |= {f"{name} in {wh[0]}x{wh[1]}": shrunk(samples, roads, wh) for wh in ((640, 360), (1280, 720))}
        for title, pairs in sets.items():
            truth, found = zip(*((labels, detector(picture, AP_MIN_SCORE)) for picture, labels in pairs), strict=True)
            accuracy = Accuracy(truth, found, detector.classes)
            figures = (accuracy.ap50_95, *accuracy.precision_recall(detector.score_threshold))
            ap50 = "{:.1f} ({:.1f} to {:.1f})".format(accuracy.ap50, *accuracy.ap50_interval())
            rows.append([title, len(truth), ap50, *(f"{figure:.1f}" for figure in figures)])
    print(render_table((split, "pictures", "AP50", "AP50-95", "precision", "recall"), rows))

    alarms = [len(found) for found in detector.each(roads)]
    low, high = binomtest(int(np.count_nonzero(alarms)), len(roads)).proportion_ci()
    print(
        f"At a threshold of {detector.score_threshold}, {sum(alarms)} false alarms in {np.count_nonzero(alarms)} of "
        f"{len(roads)} road frames ({100 * low:.1f} to {100 * high:.1f} frames in 100)."
    )


if __name__ == "__main__":
    main()
