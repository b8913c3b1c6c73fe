"""The hazardous materials table of 49 CFR 172.101, from a CSV."""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

from hmdnet.errors import HmdnetError
from hmdnet.text import read_text

_MAX_MB = 20
# Our short headings, and how the regulation's own begin.
_HEADINGS = {
    "number": r"(un )?number$|id$|identification n",
    "name": r"name$|proper shipping name|hazardous materials description",
    "hazard_class": r"class$|hazard class",
    "labels": r"labels$|label code",
}


class Material(NamedTuple):
    name: str
    hazard_class: str
    hazards: str  # the digits of its class and of its labels' classes, any of which a marker may show


def read_table(path: Path) -> dict[str, list[Material]]:
    """By four-digit number. Rows without one, such as those of forbidden materials, are passed over."""
    if not path.is_file():
        raise HmdnetError(f"{path}: no such file, which was given as the cargo table")
    if path.stat().st_size > _MAX_MB << 20:
        raise HmdnetError(f"{path}: larger than the limit of {_MAX_MB} MB")
    text = read_text(path).lstrip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)  # a spreadsheet's choice goes by its locale
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    table: dict[str, list[Material]] = {}
    try:
        headings = next(rows, [])
        columns = _columns(headings, path)
        for row in rows:
            if any(cell.strip() for cell in row[len(headings) :]):
                raise csv.Error("more cells than headings. Put a name that holds a comma in quotes.")
            cells = {key: " ".join(row[index].split()) if index < len(row) else "" for key, index in columns.items()}
            # A spreadsheet drops the zeros of 0004.
            if (number := re.fullmatch(r"(?:UN|NA|ID)? ?([0-9]{1,4})", cells["number"], re.I)) and cells["name"]:
                hazards = _class_digits(f"{cells['hazard_class']} {cells.get('labels', '')}")
                table.setdefault(number[1].zfill(4), []).append(Material(cells["name"], cells["hazard_class"], hazards))
    except csv.Error as error:
        raise HmdnetError(f"{path} line {rows.line_num}: {error}") from None
    if not table:
        raise HmdnetError(f"{path}: no row has both a name and a number, such as 1203 or UN1203")
    return table


def _columns(headings: list[str], path: Path) -> dict[str, int]:
    plain = [re.sub(r"[^a-z]+", " ", heading.lower()).strip() for heading in headings]
    columns = {}
    for key, pattern in _HEADINGS.items():
        if matches := [index for index, heading in enumerate(plain) if re.match(pattern, heading)]:
            columns[key] = matches[-1]  # of `id` and `number`, the first may only count the rows
        elif key != "labels":
            raise HmdnetError(f"{path}: the first line must name the columns, and has no `{key}`")
    return columns


def _class_digits(classes: str) -> str:
    combustible = "3" if "comb" in classes.lower() else ""  # "Comb liq" goes under the placard of class 3
    return "".join(re.findall(r"(\d)(?:\.\d)?", classes)) + combustible
