"""Detecting in files of pictures and videos, with decoding and the network spread over the cores."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

from hmdnet.errors import HmdnetError
from hmdnet.runtime.ahead import run_ahead
from hmdnet.runtime.detections import Detections
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.frames import Frame, is_video, video_frames
from hmdnet.runtime.pictures import read_picture

VIDEO_WORKERS = 2  # FFmpeg has threads of its own, and each frame that waits may take 25 MB


class Sighting(NamedTuple):
    file: Path
    frame: Frame
    found: Detections


def scan(detector: Detector, files: list[Path], score: float | None) -> Iterator[Sighting | HmdnetError]:
    """In order. A file that cannot be read gives its error, after any frames that could be."""
    detector = detector.side_by_side()

    def in_picture(file: Path) -> Sighting | HmdnetError:
        try:
            picture = read_picture(file, detector.backend.input_wh)
        except HmdnetError as error:
            return error
        return Sighting(file, Frame(0, picture), detector(picture, score))

    def in_frame(item: tuple[Path, Frame] | HmdnetError) -> Sighting | HmdnetError:
        return item if isinstance(item, HmdnetError) else Sighting(*item, detector(item[1].picture, score))

    for are_videos, group in groupby(files, is_video):
        run = list(group)
        jobs = run_ahead(in_frame, _frames(run), VIDEO_WORKERS) if are_videos else run_ahead(in_picture, run)
        yield from (job.result() for _, job in jobs)


def _frames(videos: Iterable[Path]) -> Iterator[tuple[Path, Frame] | HmdnetError]:
    for video in videos:
        try:
            yield from ((video, frame) for frame in video_frames(video))
        except HmdnetError as error:
            yield error
