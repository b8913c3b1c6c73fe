"""The validation pack: the original picture files and their labels in one zip, which is read in place.

Originals suit a model of any input size, and let a device time its own decoding.
"""

from __future__ import annotations

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from hmdnet.errors import HmdnetError
from hmdnet.runtime.detections import Labels

FORMAT_VERSION = 1
_INDEX = "index.json"


def write_pack(path: Path, classes: Sequence[str], pictures: Iterable[bytes], labels: Sequence[Labels]) -> None:
    """The same pictures give the same bytes, as a bare ZipInfo carries no date."""
    index = {
        "format_version": FORMAT_VERSION,
        "classes": list(classes),
        "labels": [boxes.to_json() for boxes in labels],
    }
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index))
        for number, picture in enumerate(pictures):
            archive.writestr(zipfile.ZipInfo(str(number)), picture)


@dataclass(frozen=True)
class Pack:
    path: Path
    sha256: str
    classes: tuple[str, ...]
    labels: list[Labels]

    @classmethod
    def open(cls, path: Path, sha256: str) -> Pack:
        with zipfile.ZipFile(path) as archive:
            index = json.loads(archive.read(_INDEX))
        if index["format_version"] > FORMAT_VERSION:
            raise HmdnetError("the validation pack was made by a newer hmdnet. Upgrade this device.")
        labels = [Labels.of(**boxes) for boxes in index["labels"]]
        return cls(path, sha256, tuple(index["classes"]), labels)

    def files(self, numbers: Iterable[int]) -> Iterator[bytes]:
        with zipfile.ZipFile(self.path) as archive:
            yield from (archive.read(str(number)) for number in numbers)
