"""A labelled dataset as read, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from hmdnet.runtime.detections import ANY_CLASS, Labels

SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")
MERGED_CLASS = "marker"
SYNTHETIC_MARK = "SYNTHETIC"  # a file of this name marks a dataset as generated
DROPPED = -2  # as a class's new id


class Box(NamedTuple):
    """A box as its label file gives it, in pixels of the upright picture."""

    label: str
    xyxy: tuple[float, ...]
    place: str  # file and line, for messages
    ignored: bool = False  # VOC's `difficult`, COCO's `iscrowd`


@dataclass(frozen=True, slots=True)
class Sample:
    name: str  # the picture's path inside the source
    file: str
    size_wh: tuple[int, int]  # upright
    labels: Labels
    splits: tuple[SplitName, ...] = SPLITS  # those that it may go to
    is_stated: bool = False  # the dataset itself names its split, which then overrides an earlier one

    @property
    def split(self) -> SplitName | None:
        return self.splits[0] if len(self.splits) == 1 else None


@dataclass
class Findings:
    """Everything that was not taken exactly as it was found."""

    notes: list[str] = field(default_factory=list)  # about the dataset as a whole
    unusable: list[str] = field(default_factory=list)  # one for each picture or label file that is lost
    repairs: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # pictures that are whole, but have no place
    archives: dict[Path, Path] = field(default_factory=dict)  # by the folder that each was unpacked to

    def as_users_know(self, text: str) -> str:
        for folder, archive in self.archives.items():
            text = text.replace(str(folder), str(archive))
        return text


@dataclass(frozen=True)
class Dataset:
    source: Path
    format: str
    classes: tuple[str, ...]
    samples: list[Sample]
    findings: Findings = field(default_factory=Findings)
    synthetic: bool = False

    def as_one_class(self, name: str = MERGED_CLASS) -> Dataset:
        return self.relabelled((name,), [0] * len(self.classes))

    def with_classes(self, classes: tuple[str, ...]) -> Dataset:
        """Number the classes as given, and leave out the boxes of any other."""
        return self.relabelled(classes, [classes.index(name) if name in classes else DROPPED for name in self.classes])

    def relabelled(self, classes: tuple[str, ...], new_ids: Sequence[int]) -> Dataset:
        """Each class gets a new id, which may be ANY_CLASS or DROPPED."""
        table = np.array([*new_ids, ANY_CLASS], np.int64)  # whose last entry is at index ANY_CLASS

        def relabel(labels: Labels) -> Labels:
            ids = table[labels.class_ids]
            kept = ids != DROPPED
            return Labels(labels.xyxy[kept], ids[kept], (labels.crowd | (ids == ANY_CLASS))[kept])

        if list(new_ids) == list(range(len(self.classes))):
            return replace(self, classes=classes)
        samples = [replace(sample, labels=relabel(sample.labels)) for sample in self.samples]
        return replace(self, classes=classes, samples=samples)
