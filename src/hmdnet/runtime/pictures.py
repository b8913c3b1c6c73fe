"""Finding and decoding picture files."""

from __future__ import annotations

import io
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from hmdnet.errors import HmdnetError

PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"})
MAX_MEGAPIXELS = 80
MAX_FILE_MB = 512

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")  # our limit is lower

_OUTPUT_MARK = ".hmdnet-output"
_JPEG_REDUCTIONS = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}


@dataclass(frozen=True)
class Header:
    stored_wh: tuple[int, int]
    orientation: int  # EXIF's: 1 is upright, 5 to 8 lie on their side
    is_jpeg: bool

    @property
    def upright_wh(self) -> tuple[int, int]:
        return self.stored_wh[::-1] if 5 <= self.orientation <= 8 else self.stored_wh


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray  # (H, W, 3) uint8 BGR, upright; smaller than the source if decoded at reduced scale
    source_wh: tuple[int, int]

    @classmethod
    def from_array(cls, pixels: np.ndarray) -> Picture:
        """Wrap what `cv2.imread` or a camera gives: BGR, BGRA or grey."""
        channels = pixels.shape[2] if pixels.ndim == 3 else 1
        if pixels.dtype != np.uint8 or pixels.ndim not in (2, 3) or channels not in (1, 3, 4) or not pixels.size:
            raise HmdnetError(f"expected a uint8 array of height x width x 3 (BGR), not {pixels.dtype} {pixels.shape}")
        if channels != 3:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
        return cls(pixels, (pixels.shape[1], pixels.shape[0]))


def mark_as_output(folder: Path) -> None:
    """Make a folder for drawings or snapshots, which a search of its parent for new pictures must not find."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _OUTPUT_MARK).touch()


def list_files(folder: Path, with_output: bool = True) -> list[Path]:
    """Every file under a folder, in a fixed order, without hidden files and archive litter."""
    files: list[Path] = []
    visited: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        real = os.path.realpath(parent)
        if real in visited or (visited and not with_output and _OUTPUT_MARK in names):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return files


def _raise(error: OSError) -> None:
    raise error


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def read_header(file: Path | io.BytesIO, name: str) -> Header:
    """Size and orientation, without decoding any pixel."""
    too_large = HmdnetError(f"{name}: larger than the limit of {MAX_MEGAPIXELS} megapixels")
    try:
        if isinstance(file, Path) and file.stat().st_size > MAX_FILE_MB << 20:
            raise HmdnetError(f"{name}: larger than the limit of {MAX_FILE_MB} MB")
        with Image.open(file, formats=("JPEG", "PNG", "BMP", "WEBP", "TIFF")) as image:
            # On a PNG without the tag, getexif() would decode the whole picture in search of one.
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1
            header = Header(image.size, orientation, image.format in ("JPEG", "MPO"))
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise HmdnetError(f"{name}: not a JPEG, PNG, BMP, WebP or TIFF picture") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise HmdnetError(f"{name}: cannot be read ({error})") from None
    if header.stored_wh[0] * header.stored_wh[1] > MAX_MEGAPIXELS * 1e6:
        raise too_large
    return header


def decode(data: bytes, name: str, fit_wh: tuple[int, int] | None = None) -> Picture:
    """Decode a picture upright. A JPEG is decoded at the smallest scale that still fills `fit_wh`."""
    header = read_header(io.BytesIO(data), name)
    mode = cv2.IMREAD_COLOR
    if fit_wh and header.is_jpeg:
        surplus = max(header.upright_wh[0] / fit_wh[0], header.upright_wh[1] / fit_wh[1])
        mode = next((flag for factor, flag in _JPEG_REDUCTIONS.items() if factor <= surplus), mode)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    if pixels is None:
        raise HmdnetError(f"{name}: the picture is damaged or cut short")
    return Picture.from_array(pixels) if mode == cv2.IMREAD_COLOR else Picture(pixels, header.upright_wh)


def read_picture(path: Path, fit_wh: tuple[int, int] | None = None) -> Picture:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise HmdnetError(f"{path}: {error.strerror}") from None
    return decode(data, str(path), fit_wh)


def crop(pixels: np.ndarray, xyxy: Iterable[float]) -> np.ndarray:
    """A copy, which does not keep the whole frame in memory."""
    left, top, right, bottom = (max(0, round(edge)) for edge in xyxy)
    return pixels[top:bottom, left:right].copy()


def to_jpeg(pixels: np.ndarray, quality: int = 95) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
