"""What the watcher needs of wherever frames come from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Iterator

import numpy as np

from hmdnet.runtime.pictures import Picture, decode, to_jpeg

_SNAPSHOT_QUALITY = 85


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame, and when it was taken."""

    picture: Picture
    number: int  # counts skipped frames too
    seconds: float  # on a clock that does not jump, for telling how long a marker has been gone
    time: float  # since 1970
    identity: str  # the same whenever this frame is watched again
    file: str | None = None
    encoded: bytes | None = None  # a photo's file, of which `picture` may be a reduced decoding

    @cached_property
    def full_pixels(self) -> np.ndarray:
        return decode(self.encoded, str(self.file)).pixels if self.encoded else self.picture.pixels

    def jpeg(self) -> bytes:
        if self.encoded and self.encoded.startswith(b"\xff\xd8"):
            return self.encoded
        return to_jpeg(self.full_pixels, _SNAPSHOT_QUALITY)


class Source(ABC):
    is_live = False  # if so, it will not wait for a slow watcher
    has_photos = False  # rather than a video's frames
    max_silence_seconds = 30.0
    skipped = 0  # frames that were stale or unreadable
    problem: str | None = None

    @abstractmethod
    def shots(self) -> Iterator[Shot | None]:
        """None comes a few times a second while there is no frame."""

    def settle(self, before: float) -> None:  # noqa: B027 - only a source that can go on after a restart cares
        """The events of all shots with a lower number are stored."""
