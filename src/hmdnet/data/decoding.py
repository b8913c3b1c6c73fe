"""Decoding a dataset's pictures on every core, each only once."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from hmdnet.data.dataset import Dataset, Sample
from hmdnet.data.likeness import SIDE, thumbnail
from hmdnet.errors import HmdnetError
from hmdnet.progress import progress_bar
from hmdnet.runtime.ahead import run_ahead
from hmdnet.runtime.files import write_atomically
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.pictures import decode, read_picture

_Result = TypeVar("_Result")

_THUMBNAIL_SHAPE = (SIDE, SIDE, 3)
_THUMBNAIL_BYTES = math.prod(_THUMBNAIL_SHAPE)
_WORKING_BYTES = 1 << 30  # for the pictures being decoded at one time
_SPARE_ROWS = 1000


@dataclass(frozen=True)
class Decoded:
    """Whole pictures. They are read from disk as they are asked for, since mapped pages would count as memory."""

    samples: list[Sample]
    hashes: list[str]  # of their files
    input_wh: tuple[int, int]
    newly_decoded: int
    _file: BinaryIO
    _offsets: list[int]
    _has_pixels: bool

    def thumbnail(self, index: int) -> np.ndarray:
        return self._read(self._offsets[index], _THUMBNAIL_SHAPE)

    def pixels(self, index: int) -> np.ndarray:
        """Letterboxed."""
        if not self._has_pixels:
            return letterboxed(self.samples[index], self.input_wh)
        return self._read(self._offsets[index] + _THUMBNAIL_BYTES, (*self.input_wh[::-1], 3))

    def _read(self, offset: int, shape: tuple[int, ...]) -> np.ndarray:
        return np.frombuffer(os.pread(self._file.fileno(), math.prod(shape), offset), np.uint8).reshape(shape)


@contextmanager
def decode_dataset(dataset: Dataset, input_wh: tuple[int, int], cache: Path, keep_pixels: bool) -> Iterator[Decoded]:
    """`cache` is a folder with a row for each file, by its hash. A folder serves one `input_wh` and `keep_pixels`."""
    cache.mkdir(parents=True, exist_ok=True)
    index = cache / "hashes"
    known = index.read_text().split() if index.exists() else []
    if len(known) > 2 * len(dataset.samples) + _SPARE_ROWS:  # mostly pictures that are gone
        index.unlink()
        known = []
    rows = {digest: row for row, digest in enumerate(known)}
    row_bytes = _THUMBNAIL_BYTES + keep_pixels * math.prod(input_wh) * 3

    def prepare(sample: Sample) -> tuple[str, list[np.ndarray]]:
        data = Path(sample.file).read_bytes()
        digest = hashlib.sha256(data).hexdigest()[:24]
        if digest in rows:
            return digest, []
        pixels, placement = letterbox(decode(data, sample.file, input_wh), input_wh)
        width, height = placement.fitted_wh
        return digest, [thumbnail(pixels[:height, :width]), pixels][: 1 + keep_pixels]

    samples, hashes = [], []
    with (cache / "rows").open("a+b") as file:
        file.truncate(len(known) * row_bytes)  # what a killed run added was never listed
        for sample, (digest, row) in each_picture(dataset, prepare):
            samples.append(sample)
            hashes.append(digest)
            if digest not in rows:
                file.writelines(part.data for part in row)
                rows[digest] = len(rows)
        file.flush()
        if keep_pixels:
            os.fsync(file.fileno())
            write_atomically(index, ["\n".join(rows).encode()])
        offsets = [rows[digest] * row_bytes for digest in hashes]
        yield Decoded(samples, hashes, input_wh, len(rows) - len(known), file, offsets, keep_pixels)


def each_picture(dataset: Dataset, work: Callable[[Sample], _Result]) -> Iterator[tuple[Sample, _Result]]:
    """In order. A picture that the work fails on is listed as unusable instead."""
    # A JPEG is decoded at a fraction of its size. Any other needs all of it, and about as much again to work in.
    whole = (math.prod(one.size_wh) for one in dataset.samples if not one.name.lower().endswith((".jpg", ".jpeg")))
    most_workers = max(1, _WORKING_BYTES // (8 * max(whole, default=1 << 20)))
    with progress_bar() as bar:
        jobs = run_ahead(work, dataset.samples, most_workers)
        for sample, job in bar.track(jobs, len(dataset.samples), description="reading"):
            try:
                yield sample, job.result()
            except HmdnetError as error:
                dataset.findings.unusable.append(str(error))


def letterboxed(sample: Sample, input_wh: tuple[int, int]) -> np.ndarray:
    return letterbox(read_picture(Path(sample.file), input_wh), input_wh)[0]
