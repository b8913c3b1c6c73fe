"""Whether a detector still finds the boxes that its bundle expects."""

from __future__ import annotations

from hmdnet.errors import HmdnetError
from hmdnet.runtime.bundle import Bundle
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.manifest import ExpectedBox

_SCORE_TOLERANCE = 0.05
_MIN_IOU = 0.8


def run_checks(bundle: Bundle, detector: Detector) -> None:
    """Raise unless the boxes agree on every check picture. One that is near the threshold may come or go."""
    threshold = bundle.manifest.score_threshold
    for name, expected in bundle.manifest.checks.items():
        detections = detector(bundle.files[name], max(0.0, threshold - _SCORE_TOLERANCE))
        found = [ExpectedBox(**box) for box in detections.to_json()]
        missed = [box for box in expected if not _has_twin(box, found)]
        extra = [box for box in found if box.score >= threshold + _SCORE_TOLERANCE and not _has_twin(box, expected)]
        if missed or extra:
            raise HmdnetError(
                f"{name}: {detector.backend.name} misses {len(missed)} of the {len(expected)} expected boxes, "
                f"and finds {len(extra)} others"
            )


def _has_twin(box: ExpectedBox, others: list[ExpectedBox]) -> bool:
    return any(
        other.label == box.label and abs(other.score - box.score) <= _SCORE_TOLERANCE and _iou(box, other) >= _MIN_IOU
        for other in others
    )


def _iou(first: ExpectedBox, second: ExpectedBox) -> float:
    def area(left: float, top: float, right: float, bottom: float) -> float:
        return max(right - left, 0) * max(bottom - top, 0)

    overlap = area(*map(max, first.xyxy[:2], second.xyxy[:2]), *map(min, first.xyxy[2:], second.xyxy[2:]))
    return 1.0 if first.xyxy == second.xyxy else overlap / (area(*first.xyxy) + area(*second.xyxy) - overlap + 1e-9)
