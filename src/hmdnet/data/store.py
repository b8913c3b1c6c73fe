"""The store: every picture letterboxed once, as raw bytes that later stages read from disk.

It is a folder with `index.json` and the shards.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hmdnet.data.dataset import SplitName
from hmdnet.data.shards import Pictures, Place
from hmdnet.errors import HmdnetError
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.letterbox import Placement

FORMAT_VERSION = 1
STORE_INDEX = "index.json"


@dataclass(frozen=True, eq=False)
class Split:
    pixels: Pictures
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
    digest: str  # of all picture files, labels and splits
    splits: dict[SplitName, Split]  # without "test" where the dataset has none

    @classmethod
    def open(cls, folder: Path) -> Store:
        index = json.loads((folder / STORE_INDEX).read_bytes())
        if index["format_version"] != FORMAT_VERSION:
            raise HmdnetError(f"{folder}: written by another release of hmdnet. Run `dvc repro` to make it again.")
        width, height = index["input_wh"]
        splits = {
            name: Split(
                Pictures(folder.resolve(), [Place(*place) for place in index["places"][name]], (width, height)),
                [row["name"] for row in rows],
                [Placement(tuple(row["size_wh"]), (width, height)) for row in rows],
                [Labels.of(**row["labels"]) for row in rows],
            )
            for name, rows in index["splits"].items()
            if rows
        }
        return cls(tuple(index["classes"]), (width, height), index["synthetic"], index["digest"], splits)
