"""The one non-maximum suppression."""

from __future__ import annotations

import cv2
import numpy as np

from hmdnet.runtime.detections import Detections

NMS_IOU = 0.5
MAX_CANDIDATES = 3000
MAX_DETECTIONS = 300


def suppress(xyxy: np.ndarray, scores: np.ndarray, classes: tuple[str, ...], min_score: float) -> Detections:
    """Turn a network's (N, 4) boxes and (N, classes) scores into detections. Each box takes its best class."""
    best = scores.max(axis=1)
    candidates = np.flatnonzero(best >= min_score)
    if not len(candidates):
        return Detections.empty(classes)
    candidates = candidates[np.argsort(-best[candidates], kind="stable")[:MAX_CANDIDATES]]
    found = Detections(xyxy[candidates], best[candidates], scores[candidates].argmax(axis=1), classes)

    # Moving each class to a region of its own keeps one class from suppressing another.
    corners = found.xyxy[:, :2] + found.class_ids[:, None] * (float(np.ptp(found.xyxy)) + 1)
    xywh = np.hstack([corners, found.xyxy[:, 2:] - found.xyxy[:, :2]])
    kept = cv2.dnn.NMSBoxes(xywh.tolist(), found.scores.tolist(), 0.0, NMS_IOU)
    return found.where(np.asarray(kept, np.int64).reshape(-1)[:MAX_DETECTIONS])
