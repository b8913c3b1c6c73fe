"""The frames in what a user points at: pictures, videos and folders of them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator

import cv2

from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Picture, is_picture, list_files

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".ts", ".h264"})
_WHOLE_SHARE = 0.95
_USUAL_RATE = 25.0


@dataclass(frozen=True)
class Frame:
    number: int  # from 0; a picture is frame 0
    picture: Picture
    seconds: float = 0  # into the video


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def media_files(source: Path, without: Iterable[Path] = ()) -> list[Path]:
    """A file stands for itself, even a missing one. `without` are folders to pass over if they lie in the source."""
    if not source.is_dir():
        return [source]
    files = [file for file in list_files(source, with_output=False) if is_picture(file) or is_video(file)]
    for folder in without:
        if source.resolve() in folder.resolve().parents:
            skipped = source / folder.resolve().relative_to(source.resolve())
            files = [file for file in files if skipped not in file.parents]
    if not files:
        raise HmdnetError(f"{source}: holds no pictures or videos")
    return files


def video_frames(path: Path) -> Iterator[Frame]:
    video = _open(path)
    try:
        frames, seconds = 0, 0.0
        while (read := video.read())[0]:
            seconds = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(frames, Picture.from_array(read[1]), seconds)
            frames += 1
        promised, rate = video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)
    finally:
        video.release()
    if not frames:
        cause = "the video is damaged, or in a format that cannot be decoded" if path.exists() else "no such file"
        raise HmdnetError(f"{path}: {cause}")
    # Some containers only estimate their count, which is far off if the frame rate varies. So time must agree too.
    if max(frames, seconds * rate + 1) < _WHOLE_SHARE * promised:
        raise HmdnetError(f"{path}: the video is cut short, after {frames} of about {promised:.0f} frames")


def video_timing(path: Path) -> tuple[float, float]:
    """Its frames a second and its length in seconds, as far as its header tells."""
    video = _open(path)
    rate, count = video.get(cv2.CAP_PROP_FPS), video.get(cv2.CAP_PROP_FRAME_COUNT)
    video.release()
    return (rate, max(0, count) / rate) if rate > 0 else (_USUAL_RATE, 0)


def _open(path: Path) -> cv2.VideoCapture:
    # With an absolute path, FFmpeg cannot take the start of a name such as `cam:1.mp4` for a protocol.
    return cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
