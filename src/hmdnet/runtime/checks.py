"""Whether a detector still finds the boxes that its bundle expects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hmdnet.errors import HmdnetError
from hmdnet.runtime.detections import Detections
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.documents import Precision
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.manifest import ExpectedBox
from hmdnet.runtime.nms import MAX_DETECTIONS, NMS_IOU
from hmdnet.runtime.pictures import decode
from hmdnet.runtime.runnable import Runnable


class WrongDetectionsError(HmdnetError):
    """A model that loads and runs, and finds other boxes than it should."""


class _Tolerance(NamedTuple):
    score: float
    iou: float


_TOLERANCES: dict[Precision, _Tolerance] = {
    "fp32": _Tolerance(0.03, 0.9),
    "fp16": _Tolerance(0.05, 0.85),
    "int8": _Tolerance(0.15, 0.7),
}


def run_checks(model: Runnable, detector: Detector) -> None:
    """Raise unless every expected box is there, and no confident box is anywhere else.

    Rounding can make another of an object's near-equal boxes win NMS. So an expected box is sought among all boxes
    before NMS, and a found one need only overlap an expected one as much as NMS asks.
    """
    manifest, tolerance = model.bundle.manifest, _TOLERANCES[model.precision]
    for name, by_precision in manifest.checks.items():
        expected = by_precision[model.precision]
        pixels, placement = letterbox(decode(model.bundle.files[name], name), detector.backend.input_wh)
        xyxy, scores = detector.backend(pixels)
        inside = xyxy.clip(0, placement.input_wh * 2)
        missed = 0
        for box in expected:
            like_score = np.abs(scores[:, detector.classes.index(box.label)] - box.score) <= tolerance.score
            missed += not (_iou(box, inside[like_score]) >= tolerance.iou).any()

        weakest = expected[-1].score if len(expected) >= MAX_DETECTIONS else manifest.score_threshold
        extra = _unexplained(detector.select((xyxy, scores), placement, weakest + tolerance.score), expected, tolerance)
        if missed or extra:
            raise WrongDetectionsError(
                f"in {name}, {detector.backend.name} in {model.precision} misses {missed} of the {len(expected)} "
                f"expected boxes and finds {extra} others"
            )


def _unexplained(found: Detections, expected: list[ExpectedBox], tolerance: _Tolerance) -> int:
    explained = np.zeros(len(found), bool)
    for box in expected:
        explained |= _iou(box, found.xyxy) >= NMS_IOU * tolerance.iou**2
    return int((~explained).sum())


def _iou(box: ExpectedBox, others_xyxy: np.ndarray) -> np.ndarray:
    # One pixel is added to each side's length, which keeps the ratio steady for slivers.
    def area(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return (high - low + 1).clip(0).prod(axis=-1)

    low, high = np.reshape(box.xyxy, (2, 2))
    overlap = area(np.maximum(low, others_xyxy[:, :2]), np.minimum(high, others_xyxy[:, 2:]))
    return overlap / (area(low, high) + area(others_xyxy[:, :2], others_xyxy[:, 2:]) - overlap)
