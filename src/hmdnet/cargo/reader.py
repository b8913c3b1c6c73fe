"""From views of a marker to its cargo, or to none: a wrong cargo is worse than an unread one."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import Iterable

import cv2
import numpy as np

from hmdnet.cargo.cargo import Cargo
from hmdnet.cargo.markings import Markings, markings
from hmdnet.cargo.ocr import Ocr
from hmdnet.cargo.table import read_table
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Picture

_SIDES = (160, 224, 128)  # each view is read at these sizes, since a guess seldom comes out the same twice
_LEAST_VOTES, _LEAD = 2, 4  # the winner needs this many times the votes of all others


class CargoReader:
    """Reads placards and orange plates. For one thread.

    >>> reader = CargoReader("un-numbers.csv")
    >>> reader([frame[top:bottom, left:right]]).un_number
    """

    def __init__(self, table: str | os.PathLike[str] | None = None) -> None:
        self._table = read_table(Path(table)) if table else {}
        self._ocr = Ocr()

    @property
    def has_table(self) -> bool:
        return bool(self._table)

    def __call__(self, views: Iterable[np.ndarray] | np.ndarray) -> Cargo | None:
        """From one or several BGR crops of the same marker, at full resolution."""
        crops = list(views) if isinstance(views, Iterable) and not isinstance(views, np.ndarray) else [views]
        if not all(isinstance(crop, np.ndarray) for crop in crops):
            raise HmdnetError("expected a BGR array that is cropped to one marker, or a list of such")
        readings = [reading for crop in crops if crop.size for reading in self._read(Picture.from_array(crop).pixels)]
        number = _winner(reading.un_number for reading in readings)
        if number is None or (self._table and number not in self._table):
            return None
        agreeing = [reading for reading in readings if reading.un_number == number]
        hazard_number = _winner(reading.hazard_number for reading in agreeing)
        materials = self._table.get(number, [])

        possible = set("".join(material.hazards for material in materials))
        shown = (hazard_number or "").lstrip("X")[:1] or _winner((each.class_digit for each in agreeing), least=1)
        if possible and shown and shown not in possible:
            return None
        return Cargo(
            un_number=number,
            hazard_number=hazard_number,
            names=list(dict.fromkeys(material.name for material in materials)),
            classes=list(dict.fromkeys(material.hazard_class for material in materials if material.hazard_class)),
        )

    def _read(self, crop: np.ndarray) -> Iterable[Markings]:
        """Made square, which also undoes a slanted view."""
        for side in _SIDES:
            method = cv2.INTER_AREA if min(crop.shape[:2]) > side else cv2.INTER_CUBIC
            if found := markings(self._ocr(cv2.resize(crop, (side, side), interpolation=method)), crop.shape[1]):
                yield found


def _winner(votes: Iterable[str | None], least: int = _LEAST_VOTES) -> str | None:
    counts = Counter(filter(None, votes))
    for text, count in counts.most_common(1):
        if count >= max(least, _LEAD * (sum(counts.values()) - count)):
            return text
    return None
