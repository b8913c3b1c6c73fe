"""Telling a blind camera from a quiet road."""

from __future__ import annotations

import time

import cv2
import numpy as np

from hmdnet.roadside.source import Shot

_LEAST_CONTRAST = 3.0  # grey levels, between the brighter and the darker parts of a thumbnail
_BLANK_SECONDS, _FROZEN_SECONDS = 10.0, 300.0


class Eyesight:
    """`see` is for the frames' thread, and costs nothing. The rest is for another, every few seconds."""

    def __init__(self, max_silence_seconds: float) -> None:
        self._max_silence_seconds = max_silence_seconds
        self.frames = 0
        self.last_time: float | None = None
        self._shot: Shot | None = None
        self._arrived = self._had_contrast = self._changed = time.monotonic()
        self._sparse = np.empty(0)
        self._counted = self._arrived, 0

    def see(self, shot: Shot) -> None:
        self.frames, self.last_time, self._shot, self._arrived = self.frames + 1, time.time(), shot, time.monotonic()

    def frames_per_second(self) -> float:
        """Since the last call."""
        (then, before), self._counted = self._counted, (time.monotonic(), self.frames)
        return (self._counted[1] - before) / max(self._counted[0] - then, 1)

    def blindness(self) -> str | None:
        silence = time.monotonic() - self._arrived
        if silence > self._max_silence_seconds:
            return f"no frame for over {self._max_silence_seconds:g} s"
        if self._shot is None:
            return None
        thumbnail = cv2.resize(self._shot.picture.pixels, (32, 18), interpolation=cv2.INTER_AREA)
        # Not the extremes, which may be a clock that the camera draws on the picture.
        if np.ptp(np.percentile(thumbnail.mean(2), [8, 92])) >= _LEAST_CONTRAST:
            self._had_contrast = self._arrived
        sparse = self._shot.picture.pixels[::16, ::16]
        if not np.array_equal(sparse, self._sparse):
            self._sparse, self._changed = sparse.copy(), self._arrived
        if self._arrived - self._had_contrast > _BLANK_SECONDS:
            return "the picture is blank: the lens is covered, or it is too dark"
        return "the picture is frozen" if self._arrived - self._changed > _FROZEN_SECONDS else None
