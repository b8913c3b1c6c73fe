"""A live camera: read on a thread of its own, and opened again whenever it fails."""

from __future__ import annotations

import logging
import math
import queue
import re
import threading
import time
from contextlib import suppress
from typing import Iterator

import cv2

from hmdnet.errors import HmdnetError, describe
from hmdnet.roadside.source import Shot, Source
from hmdnet.runtime.pictures import Picture

log = logging.getLogger(__name__)

_WAITING_FRAMES = 4  # a network delivers them in bursts
_TIMEOUT_MS = 10_000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0
_MOST_LAG_SECONDS, _CLOCK_DRIFT = 5.0, 0.001


class Stream(Source):
    """No message quotes its address, which may hold a password."""

    is_live = True

    def __init__(self, address: str) -> None:
        self._address = address
        self._waiting: queue.Queue[Shot] = queue.Queue(_WAITING_FRAMES)
        self._frames = 0
        if is_pipeline(address) and not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
            raise HmdnetError("this OpenCV was built without GStreamer. docs/jetson.md says how to use JetPack's.")

    def shots(self) -> Iterator[Shot | None]:
        done = threading.Event()
        threading.Thread(target=self._keep_reading, args=[done], name="stream", daemon=True).start()
        try:
            while True:
                try:
                    yield self._waiting.get(timeout=0.25)
                except queue.Empty:
                    yield None
        finally:
            done.set()

    def _keep_reading(self, done: threading.Event) -> None:
        pause = 0.0
        while not done.wait(pause):
            before = self._frames
            try:
                self._read(done)
            except Exception as error:  # whatever it was, the camera may come back
                if describe(error) != self.problem:
                    log.error("%s; trying again", describe(error))
                self.problem = describe(error)
            pause = _FIRST_PAUSE if self._frames > before else min(2 * pause + _FIRST_PAUSE, _LONGEST_PAUSE)

    def _read(self, done: threading.Event) -> None:
        capture, lag = self._open(), _Lag()
        try:
            if not capture.isOpened():
                raise HmdnetError("cannot open the camera: check that it is on, and its address and password")
            while not done.is_set():
                has_frame, pixels = capture.read()
                if not has_frame:
                    raise HmdnetError("the camera's stream broke off")
                # Only RTSP's timestamps are known to be the camera's own.
                if self._address.startswith("rtsp") and lag(capture.get(cv2.CAP_PROP_POS_MSEC)) > _MOST_LAG_SECONDS:
                    raise HmdnetError("the stream fell behind: the network or the decoder is too slow for it")
                if self.problem or not self._frames:
                    log.info("receiving frames of %dx%d", *pixels.shape[1::-1])
                    self.problem = None
                self._offer(Picture.from_array(pixels))
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        if is_pipeline(self._address):
            return cv2.VideoCapture(self._address, cv2.CAP_GSTREAMER)
        if is_device(self._address):
            return cv2.VideoCapture(int(self._address) if self._address.isdigit() else self._address, cv2.CAP_V4L2)
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_MS]
        return cv2.VideoCapture(self._address, cv2.CAP_FFMPEG, limits)

    def _offer(self, picture: Picture) -> None:
        if self._waiting.full():
            with suppress(queue.Empty):
                self._waiting.get_nowait()
                self.skipped += 1
        now = time.time()
        self._waiting.put(Shot(picture, self._frames, time.monotonic(), now, f"{now} {self._frames}"))
        self._frames += 1


class _Lag:
    """How much later a frame comes, for its timestamp, than the promptest one did. Buffers would hide that."""

    def __init__(self) -> None:
        self._least = math.inf

    def __call__(self, stamp_ms: float) -> float:
        delay = time.monotonic() * (1 - _CLOCK_DRIFT) - stamp_ms / 1000
        self._least = min(self._least, delay)
        return delay - self._least


def is_pipeline(address: str) -> bool:
    return bool(re.search(r"!\s*appsink\b", address))


def is_device(address: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,3}|/dev/(video|v4l/).+", address))


def is_stream(address: str) -> bool:
    return is_pipeline(address) or is_device(address) or bool(re.match(r"(rtsps?|https?)://", address))
