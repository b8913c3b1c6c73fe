"""Decoding a dataset's pictures on every core, each only once."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import xxhash

from hmdnet.data.dataset import Dataset, Findings, Sample
from hmdnet.data.likeness import thumbnail
from hmdnet.data.shards import LISTING, PIXELS, THUMBNAIL_BYTES, THUMBNAIL_SHAPE, Pictures, Place, read_at
from hmdnet.errors import HmdnetError
from hmdnet.progress import progress_bar
from hmdnet.runtime.ahead import run_ahead
from hmdnet.runtime.files import write_atomically
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.pictures import read_picture

_WORKING_BYTES = 1 << 30  # for the pictures being decoded at one time
_SHARD_ROWS = 256  # on average


@dataclass(frozen=True)
class Cache:
    """A folder of shards. Those that another `maker` wrote are of no use: it stands for the code that decodes."""

    folder: Path
    maker: str = ""
    keeps_pixels: bool = True


@dataclass
class Decoded:
    """The pictures that are whole."""

    cache: Cache
    input_wh: tuple[int, int]
    samples: list[Sample] = field(default_factory=list)
    hashes: list[str] = field(default_factory=list)  # of their files
    places: list[Place] = field(default_factory=list)
    newly_decoded: int = 0

    def thumbnail(self, index: int) -> np.ndarray:
        return read_at(self.cache.folder, self.places[index], THUMBNAIL_SHAPE)

    def pixels(self, index: int) -> np.ndarray:
        """Letterboxed."""
        if self.cache.keeps_pixels:
            return Pictures(self.cache.folder, self.places, self.input_wh)[index]
        return letterboxed(self.samples[index], self.input_wh)


def decode_dataset(dataset: Dataset, input_wh: tuple[int, int], cache: Cache) -> Decoded:
    """Afterwards the cache holds the shards of this dataset, and no others."""
    cache.folder.mkdir(parents=True, exist_ok=True)
    writer = _ShardWriter(Decoded(cache, input_wh), dataset.findings)
    with progress_bar() as bar:
        task = bar.add_task("decoding", total=len(dataset.samples))
        # The disk reads the next shard's files while the cores decode this one's.
        for samples, hashing in run_ahead(_hashes, _into_shards(dataset.samples), most_workers=1):
            writer.add(samples, hashing.result())
            bar.advance(task, len(samples))
    used = {place.shard for place in writer.decoded.places}
    for file in sorted(cache.folder.iterdir()):  # a listing before its pixels
        if file.stem not in used:
            file.unlink()
    return writer.decoded


class _ShardWriter:
    def __init__(self, decoded: Decoded, findings: Findings) -> None:
        self.decoded, self._findings, cache = decoded, findings, decoded.cache
        self._row_bytes = THUMBNAIL_BYTES + cache.keeps_pixels * math.prod(decoded.input_wh) * 3
        self._kind = xxhash.xxh3_64_hexdigest(f"{cache.maker} {decoded.input_wh} {self._row_bytes}".encode())[:8]
        self._known: dict[str, Place] = {}
        for listing in cache.folder.glob(f"{self._kind}-*{LISTING}"):
            hashes, pixels = listing.read_text().split(), listing.with_suffix(PIXELS)
            if pixels.exists() and pixels.stat().st_size == len(hashes) * self._row_bytes:
                self._known.update(zip(hashes, self._places(listing.stem, len(hashes)), strict=True))
            else:
                listing.unlink()

    def add(self, samples: list[Sample], hashes: dict[str, str]) -> None:
        shard = f"{self._kind}-{xxhash.xxh3_128_hexdigest(''.join(hashes.values()).encode())}"
        path = self.decoded.cache.folder / shard
        whole = samples
        if not (path.with_suffix(LISTING).exists() and self._known.keys() >= set(hashes.values())):
            whole = []

            def rows() -> Iterator[memoryview]:
                for sample, row in each_picture(samples, lambda one: self._row(one, hashes[one.file]), self._findings):
                    whole.append(sample)
                    self.decoded.newly_decoded += hashes[sample.file] not in self._known
                    yield from (part.data for part in row)

            write_atomically(path.with_suffix(PIXELS), rows())
            write_atomically(path.with_suffix(LISTING), (f"{hashes[sample.file]}\n".encode() for sample in whole))
        self.decoded.samples += whole
        self.decoded.hashes += [hashes[sample.file] for sample in whole]
        self.decoded.places += self._places(shard, len(whole))

    def _row(self, sample: Sample, digest: str) -> list[np.ndarray]:
        cache, input_wh = self.decoded.cache, self.decoded.input_wh
        if digest in self._known:
            return [read_at(cache.folder, self._known[digest], (self._row_bytes,))]
        pixels, placement = letterbox(read_picture(Path(sample.file), input_wh), input_wh)
        width, height = placement.fitted_wh
        return [thumbnail(pixels[:height, :width]), pixels][: 1 + cache.keeps_pixels]

    def _places(self, shard: str, count: int) -> list[Place]:
        return [Place(shard, row * self._row_bytes) for row in range(count)]


def _into_shards(samples: list[Sample]) -> Iterator[list[Sample]]:
    """The names say where one ends, so that a new picture changes only the shard that it falls into."""
    shard = []
    for sample in samples:
        shard.append(sample)
        if xxhash.xxh32_intdigest(os.fsencode(sample.name)) % _SHARD_ROWS == 0 or sample is samples[-1]:
            yield shard
            shard = []


def _hashes(samples: list[Sample]) -> dict[str, str]:
    return {sample.file: xxhash.xxh3_128_hexdigest(Path(sample.file).read_bytes()) for sample in samples}


def each_picture[Result](
    samples: list[Sample], work: Callable[[Sample], Result], findings: Findings
) -> Iterator[tuple[Sample, Result]]:
    """In order. A picture that the work fails on is listed as unusable instead."""
    # A JPEG is decoded at a fraction of its size. Any other needs all of it, and about as much again to work in.
    whole = (math.prod(one.size_wh) for one in samples if not one.name.lower().endswith((".jpg", ".jpeg")))
    most_workers = max(1, _WORKING_BYTES // (8 * max(whole, default=1 << 20)))
    for sample, job in run_ahead(work, samples, most_workers):
        try:
            yield sample, job.result()
        except HmdnetError as error:
            findings.unusable.append(str(error))


def letterboxed(sample: Sample, input_wh: tuple[int, int]) -> np.ndarray:
    return letterbox(read_picture(Path(sample.file), input_wh), input_wh)[0]
