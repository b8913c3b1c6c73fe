"""The frames in what a user points at: pictures, videos and folders of them."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import cv2

from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Picture, is_picture, list_files, read_picture

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".ts", ".h264"})


@dataclass(frozen=True)
class Frame:
    path: Path
    number: int  # from 0; a picture is frame 0
    picture: Picture


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def media_files(source: Path) -> list[Path]:
    if not source.exists():
        raise HmdnetError(f"{source}: no such file or folder")
    files = [file for file in list_files(source) if is_picture(file) or is_video(file)] if source.is_dir() else [source]
    if not files:
        raise HmdnetError(f"{source}: holds no pictures or videos")
    return files


def read_frames(path: Path, fit_wh: tuple[int, int] | None) -> Iterator[Frame]:
    if not is_video(path):
        yield Frame(path, 0, read_picture(path, fit_wh))
        return
    # With an absolute path, FFmpeg cannot take the start of a name such as `cam:1.mp4` for a protocol.
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        for number in itertools.count():
            decoded, pixels = video.read()
            if not decoded and number == 0:
                raise HmdnetError(f"{path}: the video is damaged, or in a format that cannot be decoded")
            if not decoded:
                return
            yield Frame(path, number, Picture.from_array(pixels))
    finally:
        video.release()
