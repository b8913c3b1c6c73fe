"""COCO's average precision, and what else follows from its matching of detections to true boxes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Sequence

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from hmdnet.runtime.coco import to_coco
from hmdnet.runtime.detections import Detections, Labels

# AP follows the precision-recall curve to its end, so it needs detections far below any working threshold.
AP_MIN_SCORE = 0.005

FALSE_ALARM, IGNORED = -1, -2  # in place of the true box that a detection hit

_MAX_DETECTIONS = 100  # for each picture and class, as COCO has it
_ROUNDING = 1e-9
_RECALL_STEPS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class _Matches:
    """Every detection, best score first, and whether it hit a true box at IoU 0.5."""

    pictures: np.ndarray
    class_ids: np.ndarray
    scores: np.ndarray
    hits: np.ndarray


class Accuracy:
    """How well detections match the truth. Figures are percentages; classes without a true box have no AP."""

    def __init__(self, truth: Sequence[Labels], found: Sequence[Detections], classes: Sequence[str]) -> None:
        self.truth, self.found, self.classes = truth, found, classes
        self._truth = COCO(to_coco(truth, classes))
        self._found = COCO(to_coco(found, classes))
        self._counts = np.array([np.bincount(boxes.class_ids[~boxes.crowd], minlength=len(classes)) for boxes in truth])
        self.picture_count = len(truth)
        self.boxes_by_class: np.ndarray = self._counts.sum(axis=0)
        self.present: np.ndarray = np.flatnonzero(self.boxes_by_class)

        # The library's axes are IoU threshold, recall, class, area and detection limit.
        precision = self._evaluate(np.linspace(0.5, 0.95, 10))["precision"][..., 0, 0] * 100
        self.ap50_by_class: np.ndarray = precision[0].mean(axis=0)
        self.ap50_95_by_class: np.ndarray = precision.mean(axis=(0, 1))
        self.ap50 = float(self.ap50_by_class[self.present].mean())
        self.ap50_95 = float(self.ap50_95_by_class[self.present].mean())

    def precision_recall(self, threshold: float, class_id: int | None = None) -> tuple[float, float]:
        """At IoU 0.5, for one class or for all boxes together."""
        matches = self._matches
        counted = matches.scores >= threshold
        boxes = self.boxes_by_class.sum()
        if class_id is not None:
            counted &= matches.class_ids == class_id
            boxes = self.boxes_by_class[class_id]
        hits = matches.hits[counted].sum()
        return float(100 * hits / max(counted.sum(), 1)), float(100 * hits / max(boxes, 1))

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Precision and recall of all boxes together, at IoU 0.5, as the threshold falls past each detection."""
        hits = np.cumsum(self._matches.hits)
        return 100 * hits / np.arange(1, len(hits) + 1), 100 * hits / self.boxes_by_class.sum()

    def best_threshold(self) -> float:
        """The score with the highest F1: halfway between the last detection it keeps and the first it drops."""
        matches = self._matches
        if not matches.hits.any():
            return 0.5
        f1 = np.cumsum(matches.hits) / (np.arange(1, len(matches.hits) + 1) + self.boxes_by_class.sum())
        last = int(f1.argmax())
        return float(np.append(matches.scores, AP_MIN_SCORE)[last : last + 2].mean())

    def quiet_threshold(self, share: float) -> float:
        """The score above which at most this share of the pictures without any box have a detection."""
        tops = [float(found.scores.max(initial=0)) for found, true in zip(self.found, self.truth) if not len(true)]
        return [*sorted(tops, reverse=True), 0][int(share * len(tops) + _ROUNDING)]

    def ap50_interval(self, resamples: int = 500) -> tuple[float, float]:
        """A 95% bootstrap interval over pictures. It covers the choice of pictures, not of the training seed."""
        random = np.random.default_rng(0)
        count = self.picture_count
        draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(resamples))
        low, high = np.nanpercentile([self.weighted_ap50(weights) for weights in draws], [2.5, 97.5])
        return float(low), float(high)

    def weighted_ap50(self, weights: np.ndarray) -> float:
        """AP50 with each picture counted `weights` times, which spares the bootstrap matching boxes anew."""
        matches = self._matches
        boxes = weights @ self._counts
        by_class = []
        for class_id in np.flatnonzero(boxes):
            own = matches.class_ids == class_id
            repeats = weights[matches.pictures[own]]
            hits = np.cumsum(repeats * matches.hits[own])
            precision = np.append(hits / np.maximum(np.cumsum(repeats), 1), 0)
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            by_class.append(envelope[np.searchsorted(hits / boxes[class_id], _RECALL_STEPS)].mean())
        return float(100 * np.mean(by_class)) if by_class else float("nan")

    @cached_property
    def boxes_hit(self) -> np.ndarray:
        """For each detection, picture after picture, its true box at IoU 0.5 as a number among all that count."""
        counted = (box["id"] for box in self._truth.anns.values() if not box["iscrowd"])
        numbers = {box_id: number for number, box_id in enumerate(counted)}
        hit = np.full(len(self._found.anns), FALSE_ALARM)
        for pair in self._evaluate(np.array([0.5]))["matched"]:
            found, true = map(int, pair.split("_"))
            hit[found - 1] = numbers.get(true, IGNORED)
        return hit

    @cached_property
    def _matches(self) -> _Matches:
        rows = [
            (box["image_id"] - 1, box["category_id"] - 1, box["score"], hit != FALSE_ALARM)
            for box, hit in zip(self._found.anns.values(), self.boxes_hit)
            if hit != IGNORED
        ]
        pictures, class_ids, scores, hits = np.array(sorted(rows, key=lambda row: -row[2])).reshape(-1, 4).T
        return _Matches(pictures.astype(int), class_ids.astype(int), scores, hits.astype(bool))

    def _evaluate(self, iou_thresholds: np.ndarray) -> dict[str, Any]:
        evaluation = COCOeval_faster(self._truth, self._found, "bbox")
        evaluation.params.iouThrs = iou_thresholds
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.params.maxDets = [_MAX_DETECTIONS]
        evaluation.evaluate()
        evaluation.accumulate()
        return dict(evaluation.eval)
