"""Boxes in a picture: those a model found, and those that are truly there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Sequence

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """What a model found in one picture, best score first."""

    xyxy: np.ndarray  # (N, 4) float32: left, top, right, bottom in pixels
    scores: np.ndarray  # (N,) float32 in 0..1
    class_ids: np.ndarray  # (N,) int64, indices into `classes`
    classes: tuple[str, ...]

    @classmethod
    def empty(cls, classes: Sequence[str] = ()) -> Detections:
        return cls(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.int64), tuple(classes))

    @classmethod
    def from_json(cls, boxes: list[dict[str, Any]]) -> Detections:
        classes = tuple(dict.fromkeys(box["label"] for box in boxes))
        xyxy, scores = (np.array([box[key] for box in boxes], np.float32) for key in ("xyxy", "score"))
        class_ids = np.array([classes.index(box["label"]) for box in boxes], np.int64)
        return cls(xyxy.reshape(-1, 4), scores, class_ids, classes)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def labels(self) -> list[str]:
        return [self.classes[class_id] for class_id in self.class_ids]

    def where(self, keep: np.ndarray) -> Detections:
        """The detections that a boolean mask or an index array selects."""
        return replace(self, xyxy=self.xyxy[keep], scores=self.scores[keep], class_ids=self.class_ids[keep])

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"xyxy": [round(edge, 1) for edge in box], "score": round(score, 4), "label": label}
            for box, score, label in zip(self.xyxy.tolist(), self.scores.tolist(), self.labels)
        ]


ANY_CLASS = -1  # the class of a region in which nothing counts


@dataclass(frozen=True, eq=False)
class Labels:
    """The true boxes of one picture."""

    xyxy: np.ndarray  # (N, 4) float64 in pixels
    class_ids: np.ndarray  # (N,) int64
    crowd: np.ndarray  # (N,) bool: COCO's name for regions that count neither for nor against a model

    @classmethod
    def of(cls, xyxy: Any = (), class_ids: Any = (), crowd: Any = None) -> Labels:
        ids = np.asarray(class_ids, np.int64)
        flags = np.zeros(len(ids), bool) if crowd is None else np.asarray(crowd, bool)
        return cls(np.asarray(xyxy, np.float64).reshape(-1, 4), ids, flags)

    def __len__(self) -> int:
        return len(self.class_ids)

    @property
    def counted(self) -> int:
        """The boxes that a model has to find."""
        return len(self) - int(np.count_nonzero(self.crowd))

    def where(self, keep: np.ndarray) -> Labels:
        return Labels(self.xyxy[keep], self.class_ids[keep], self.crowd[keep])

    def to_json(self) -> dict[str, Any]:
        """The arguments of `of`."""
        return {"xyxy": self.xyxy.round(3).tolist(), "class_ids": self.class_ids.tolist(), "crowd": self.crowd.tolist()}
