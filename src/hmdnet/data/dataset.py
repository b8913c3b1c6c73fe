"""A labelled dataset as read, whatever its format."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from hmdnet.errors import HmdnetError
from hmdnet.runtime.detections import Labels

SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")
MERGED_CLASS = "marker"
SYNTHETIC_MARK = "SYNTHETIC"  # a file of this name marks a dataset as generated


class Box(NamedTuple):
    """A box as its label file gives it, in pixels of the upright picture."""

    label: str
    xyxy: tuple[float, ...]
    place: str  # file and line, for messages


@dataclass(frozen=True)
class Sample:
    name: str  # the picture's path inside the dataset
    size_wh: tuple[int, int]  # upright
    labels: Labels
    split: SplitName | None  # None where the dataset does not say


@dataclass(frozen=True)
class Dataset:
    root: Path
    format: str
    classes: tuple[str, ...]
    samples: list[Sample]
    notes: list[str] = field(default_factory=list)  # every repair and exclusion

    @property
    def synthetic(self) -> bool:
        return (self.root / SYNTHETIC_MARK).exists()

    def as_one_class(self, name: str = MERGED_CLASS) -> Dataset:
        return self._relabelled((name,), [0] * len(self.classes))

    def with_classes(self, classes: tuple[str, ...]) -> Dataset:
        """Number the classes as a model does, and leave out the boxes of those it does not know."""
        return self._relabelled(classes, [classes.index(name) if name in classes else -1 for name in self.classes])

    def _relabelled(self, classes: tuple[str, ...], new_ids: list[int]) -> Dataset:
        def relabel(labels: Labels) -> Labels:
            ids = np.array(new_ids, np.int64)[labels.class_ids]
            return Labels(labels.xyxy[ids >= 0], ids[ids >= 0], labels.crowd[ids >= 0])

        samples = [replace(sample, labels=relabel(sample.labels)) for sample in self.samples]
        return replace(self, classes=classes, samples=samples)


def parse_number(text: str, place: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        hint = " Write decimals with a point." if "," in text else ""
        raise HmdnetError(f"{place}: {text!r} is not a number.{hint}")
    return number
