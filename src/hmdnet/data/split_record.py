"""Where each picture has been put, so that it stays there.

A retrained model is held against one that learnt from the earlier split, and may start from its weights.
The file is JSON lines: a header, and then each picture's split, hash, sketch and name.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hmdnet.data.dataset import SPLITS, SplitName
from hmdnet.errors import HmdnetError
from hmdnet.runtime.files import write_atomically
from hmdnet.text import read_text

FORMAT_VERSION = 1
_SAME_SKETCH = 8  # bits of 64


class Entry(NamedTuple):
    split: SplitName
    hash: str
    sketch: str
    name: str


class SplitRecord:
    def __init__(self, seed: int, files: Iterable[Path] = ()) -> None:
        """Of several files the first has the say. Those of another seed are passed over."""
        self.seed = seed
        self._by_hash: dict[str, Entry] = {}
        self._by_name: dict[str, Entry] = {}
        for file in filter(Path.exists, files):
            for entry in self._read(file):
                self.add(entry)

    def find(self, digest: str, sketch: int, name: str) -> SplitName | None:
        """A picture is known by its bytes if it was renamed, and by its name and look if it was saved again."""
        if entry := self._by_hash.get(digest):
            return entry.split
        entry = self._by_name.get(name)
        return entry.split if entry and (int(entry.sketch, 16) ^ sketch).bit_count() <= _SAME_SKETCH else None

    def add(self, entry: Entry) -> None:
        if self._by_hash.setdefault(entry.hash, entry) is entry:
            self._by_name[entry.name] = entry

    def forget(self, digest: str) -> None:
        self._by_hash.pop(digest, None)

    def __bool__(self) -> bool:
        return bool(self._by_hash)

    def save(self, file: Path) -> None:
        lines = [{"format_version": FORMAT_VERSION, "seed": self.seed}, *self._by_hash.values()]
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, (f"{json.dumps(line)}\n".encode() for line in lines))

    def _read(self, file: Path) -> list[Entry]:
        entries = []
        for number, line in enumerate(read_text(file).splitlines(), 1):
            try:
                fields = json.loads(line)
                if number == 1 and fields["format_version"] > FORMAT_VERSION:
                    raise HmdnetError(f"{file}: written by a newer hmdnet. Upgrade to use it.")
                if number == 1 and fields["seed"] != self.seed:
                    return []
                if number > 1:
                    entry = Entry(*fields)
                    entries.append(
                        entry._replace(split=SPLITS[SPLITS.index(entry.split)], sketch=f"{int(entry.sketch, 16):016x}")
                    )
            except ValueError, TypeError, KeyError:
                raise HmdnetError(
                    f"{file} line {number}: not a line of a split's record. After a git conflict, keep both sides."
                ) from None
        return entries
