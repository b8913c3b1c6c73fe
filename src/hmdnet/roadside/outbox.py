"""A camera's events on the device's disk.

An event is stored once its JSON file is in waiting/, and delivered once that has moved to delivered/. Each is one step
that a power cut cannot split.
"""

from __future__ import annotations

import errno
import logging
import re
import threading
from contextlib import suppress
from pathlib import Path

from hmdnet.errors import HmdnetError, describe
from hmdnet.roadside.event import Event
from hmdnet.runtime.documents import Document
from hmdnet.runtime.files import write_atomically

log = logging.getLogger(__name__)

SNAPSHOTS_FOLDER = "snapshots"
_BLOCK_BYTES = 4096
_STEM = r"[0-9]{8}T[0-9]{6}Z-[0-9a-f-]{36}"  # nothing else in these folders is ever deleted


class Dropped(Document):
    """Undelivered, since the folder was made."""

    events: int = 0
    snapshots: int = 0


class _Shelf:
    """A folder of files of one kind, oldest first, and the space that they take."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self._folder, self._suffix = folder, suffix
        self.sizes: dict[str, int] = {}
        self.used = 0
        folder.mkdir(exist_ok=True)
        for file in sorted(folder.iterdir()):
            if re.fullmatch(rf"\.{_STEM}\{suffix}\.partial", file.name):
                file.unlink()
            elif re.fullmatch(rf"{_STEM}\{suffix}", file.name):
                self.count(file.stem, file.stat().st_size)

    def path(self, stem: str) -> Path:
        return self._folder / f"{stem}{self._suffix}"

    def count(self, stem: str, size: int) -> None:
        size += -size % _BLOCK_BYTES
        self.used += size - self.sizes.get(stem, 0)
        self.sizes[stem] = size

    def write(self, stem: str, data: bytes) -> None:
        self._folder.mkdir(exist_ok=True)  # someone may have cleared it out
        write_atomically(self.path(stem), [data])
        self.count(stem, len(data))

    def remove(self, stem: str) -> None:
        self.path(stem).unlink(missing_ok=True)
        self.used -= self.sizes.pop(stem, 0)


class Outbox:
    """For any number of threads, in the one process that has claimed the folder."""

    def __init__(self, folder: Path, max_bytes: float) -> None:
        self._max_bytes, self._dropped_file = max_bytes, folder / "dropped.json"
        self._waiting, self._delivered = _Shelf(folder / "waiting", ".json"), _Shelf(folder / "delivered", ".json")
        self._snapshots = _Shelf(folder / SNAPSHOTS_FOLDER, ".jpg")
        self._held: set[str] = set()
        self._lock = threading.Lock()
        self.dropped = Dropped()
        with suppress(FileNotFoundError, HmdnetError):
            self.dropped = Dropped.parse(self._dropped_file.read_bytes(), self._dropped_file)
        for stem in self._snapshots.sizes.keys() - self._waiting.sizes.keys() - self._delivered.sizes.keys():
            self._snapshots.remove(stem)

    @property
    def undelivered(self) -> int:
        return len(self._waiting.sizes)

    def add(self, event: Event, snapshot: bytes, held: bool = False) -> None:
        """A held event is not delivered before `release`, or a restart."""
        with self._lock:
            self._delivered.remove(event.stem)  # of an earlier run over the same file
            has_snapshot = self._write(self._snapshots, event.stem, snapshot)
            if not self._write(self._waiting, event.stem, event.encode()):
                self._snapshots.remove(event.stem)
                self._count_dropped("events", event.stem)
                return
            if not has_snapshot:
                self._count_dropped("snapshots", event.stem)
            if held:
                self._held.add(event.stem)
            self._shrink_to(self._max_bytes)

    def release(self, event: Event) -> None:
        """With what has been learnt of it since."""
        with self._lock:
            if event.stem in self._waiting.sizes:
                self._write(self._waiting, event.stem, event.encode())
            self._held.discard(event.stem)

    def due(self) -> list[str]:
        """The stems to deliver, in order."""
        with self._lock:
            return [stem for stem in self._waiting.sizes if stem not in self._held]

    def read(self, stem: str) -> tuple[Event, bytes | None] | None:
        """None if it has been dropped or deleted meanwhile."""
        with self._lock:
            file, snapshot = self._waiting.path(stem), self._snapshots.path(stem)
            if not file.exists():
                self._waiting.remove(stem)
                return None
            return Event.parse(file.read_bytes(), file), snapshot.read_bytes() if snapshot.exists() else None

    def postpone(self, stem: str) -> None:
        """Behind all others, so that one which the receiver refuses holds up no other."""
        with self._lock:
            if stem in self._waiting.sizes:
                self._waiting.sizes[stem] = self._waiting.sizes.pop(stem)

    def mark_delivered(self, stem: str) -> None:
        with self._lock:
            if stem in self._waiting.sizes:
                self._delivered.path(stem).parent.mkdir(exist_ok=True)
                self._waiting.path(stem).replace(self._delivered.path(stem))
                self._delivered.count(stem, self._waiting.sizes[stem])
                self._waiting.remove(stem)

    @property
    def _used(self) -> int:
        return self._waiting.used + self._delivered.used + self._snapshots.used

    def _write(self, shelf: _Shelf, stem: str, data: bytes) -> bool:
        try:
            try:
                shelf.write(stem, data)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                self._shrink_to(self._used - len(data), spare_events=True)
                shelf.write(stem, data)
        except OSError as error:
            log.error("%s", describe(error))
            return False
        return True

    def _shrink_to(self, limit: float, spare_events: bool = False) -> None:
        """First go delivered events, then the snapshots of undelivered ones, and only then those themselves."""
        while self._used > limit and self._delivered.sizes:
            stem = next(iter(self._delivered.sizes))
            self._snapshots.remove(stem)
            self._delivered.remove(stem)
        for kind, shelf in {"snapshots": self._snapshots, "events": self._waiting}.items():
            while self._used > limit and shelf.sizes and not (spare_events and shelf is self._waiting):
                stem = min(shelf.sizes) if shelf is self._waiting else next(iter(shelf.sizes))
                shelf.remove(stem)
                self._count_dropped(kind, stem)

    def _count_dropped(self, kind: str, stem: str) -> None:
        total = getattr(self.dropped, kind) + 1
        self.dropped = self.dropped.model_copy(update={kind: total})
        log.error("could not keep the undelivered %s %s (%d dropped so far)", kind[:-1], stem, total)
        with suppress(OSError):
            write_atomically(self._dropped_file, [self.dropped.encode()])
