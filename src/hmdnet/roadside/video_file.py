"""A recording, of which no frame is skipped."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from hmdnet.errors import printable
from hmdnet.roadside.source import Shot, Source
from hmdnet.runtime.frames import video_frames, video_timing


class VideoFile(Source):
    def __init__(self, path: Path) -> None:
        self.path = path

    def shots(self) -> Iterator[Shot]:
        rate, length = video_timing(self.path)
        stat, name = self.path.stat(), printable(self.path.name)
        start = stat.st_mtime - length  # a recording was last changed when it ended
        identity = f"{name} {stat.st_size} {stat.st_mtime_ns}"
        seconds = -1.0
        for frame in video_frames(self.path):
            # A bare stream has no timestamps, and those of joined recordings start again.
            seconds = frame.seconds if frame.seconds > seconds else seconds + 1 / rate
            yield Shot(frame.picture, frame.number, seconds, start + seconds, f"{identity} {frame.number}", name)
