"""Decoded pictures on disk, a few hundred to a file. A row is a picture's thumbnail and then its letterboxed pixels.

A shard is named after what is in it. New pictures thus leave most shards as they are, and DVC stores those once.
Rows are read as they are asked for, since mapped pages would count as memory.
"""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hmdnet.errors import HmdnetError

THUMBNAIL_SIDE = 64
THUMBNAIL_SHAPE = (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)
THUMBNAIL_BYTES = math.prod(THUMBNAIL_SHAPE)
PIXELS, LISTING = ".pixels", ".hashes"  # the second has a line for each row: the hash of its picture's file


class Place(NamedTuple):
    shard: str
    offset: int


def read_at(folder: Path, place: Place, shape: tuple[int, ...]) -> np.ndarray:
    return _read_into(np.empty(shape, np.uint8), folder, place, skip=0)


def _read_into(array: np.ndarray, folder: Path, place: Place, skip: int) -> np.ndarray:
    descriptor = os.open(path := f"{folder}/{place.shard}{PIXELS}", os.O_RDONLY)
    try:
        if os.preadv(descriptor, [array.data], place.offset + skip) < array.size:
            raise HmdnetError(f"{path}: is cut short. Delete build/, and run `dvc repro` again.")
    finally:
        os.close(descriptor)
    return array


@dataclass(frozen=True)
class Pictures:
    """Indexed like an array of (N, H, W, 3) uint8 BGR."""

    folder: Path
    places: Sequence[Place]
    input_wh: tuple[int, int]

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, which: int | slice | list[int]) -> np.ndarray:
        if isinstance(which, int):
            return self[[which]][0]
        places = self.places[which] if isinstance(which, slice) else [self.places[index] for index in which]
        pictures = np.empty((len(places), *self.input_wh[::-1], 3), np.uint8)
        for picture, place in zip(pictures, places, strict=True):
            _read_into(picture, self.folder, place, skip=THUMBNAIL_BYTES)
        return pictures
