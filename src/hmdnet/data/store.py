"""The store: every picture letterboxed once, as raw bytes that later stages map from disk.

It is a folder with `index.json` and one file of pixels for each split.
"""

from __future__ import annotations

import hashlib
import json
import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hmdnet.data.dataset import SPLITS, Dataset, Sample, SplitName
from hmdnet.data.decoding import decode_samples
from hmdnet.data.splits import require_trainable
from hmdnet.errors import HmdnetError
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.letterbox import Placement

FORMAT_VERSION = 1
STORE_INDEX = "index.json"
STORE_FILES = (*(f"{name}.pixels" for name in SPLITS), STORE_INDEX)
SIZE_STEP = 32  # the networks' coarsest stride


@dataclass(frozen=True, eq=False)
class Split:
    pixels: np.ndarray  # (N, H, W, 3) uint8 BGR
    names: list[str]
    placements: list[Placement]
    labels: list[Labels]  # in the source pictures' pixels

    def __len__(self) -> int:
        return len(self.names)

    def spread(self, count: int) -> np.ndarray:
        """The pixels of up to `count` pictures from all over the split."""
        return self.pixels[:: math.ceil(len(self) / count)]

    def input_xyxy(self, index: int) -> np.ndarray:
        return self.placements[index].to_input(self.labels[index].xyxy)


@dataclass(frozen=True)
class Store:
    classes: tuple[str, ...]
    input_wh: tuple[int, int]
    synthetic: bool
    digest: str  # of all pixels, labels and splits
    splits: dict[SplitName, Split]  # without "test" where the dataset has none

    @classmethod
    def open(cls, folder: Path) -> Store:
        index = json.loads((folder / STORE_INDEX).read_bytes())
        if index["format_version"] != FORMAT_VERSION:
            raise HmdnetError(f"{folder}: written by another release of hmdnet. Run `dvc repro` to make it again.")
        width, height = index["input_wh"]
        splits = {
            name: Split(
                np.memmap(folder / f"{name}.pixels", np.uint8, "r", shape=(len(rows), height, width, 3)),
                [row["name"] for row in rows],
                [Placement(tuple(row["size_wh"]), (width, height)) for row in rows],
                [Labels.of(row["xyxy"], row["class_ids"]) for row in rows],
            )
            for name, rows in index["splits"].items()
            if rows
        }
        return cls(tuple(index["classes"]), (width, height), index["synthetic"], index["digest"], splits)


def fit_input(samples: list[Sample], long_side: int) -> tuple[int, int]:
    """The smallest input with this long side that the median picture fills."""
    aspect = float(np.median([sample.size_wh[0] / sample.size_wh[1] for sample in samples]))
    short_side = SIZE_STEP * math.ceil(round(long_side / max(aspect, 1 / aspect)) / SIZE_STEP)
    return (long_side, short_side) if aspect >= 1 else (short_side, long_side)


def write_store(dataset: Dataset, long_side: int, folder: Path) -> Dataset:
    """Write a dataset whose samples all have a split. Returns it without the pictures that would not decode."""
    require_trainable(dataset)
    input_wh = fit_input(dataset.samples, long_side)
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    stored = []
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.pixels").open("wb")) for name in SPLITS}
        for sample, pixels in decode_samples(dataset, input_wh):
            assert sample.split is not None
            files[sample.split].write(pixels.data)
            digest.update(pixels.data)
            stored.append(sample)
    dataset = replace(dataset, samples=stored)
    require_trainable(dataset)

    index = {
        "format_version": FORMAT_VERSION,
        "classes": dataset.classes,
        "input_wh": input_wh,
        "synthetic": dataset.synthetic,
        "splits": {name: [_row(sample) for sample in stored if sample.split == name] for name in SPLITS},
    }
    digest.update(json.dumps(index).encode())
    (folder / STORE_INDEX).write_text(json.dumps({**index, "digest": digest.hexdigest()}))
    return dataset


def _row(sample: Sample) -> dict[str, object]:
    return {
        "name": sample.name,
        "size_wh": sample.size_wh,
        "xyxy": sample.labels.xyxy.round(3).tolist(),
        "class_ids": sample.labels.class_ids.tolist(),
    }
