"""How many UN numbers are read from given boxes, and how many wrongly, as the markers get smaller.

python benchmarks/cargo.py BOXES.csv PICTURES TABLE.csv [FILTER]

BOXES.csv has the columns image, x1, y1, x2, y2 and un_number. FILTER keeps the rows whose image has it in its path.
"""

import csv
import sys
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

from hmdnet import CargoReader
from hmdnet.runtime.pictures import crop
from hmdnet.tables import render_table

SIDES = (None, 64, 48, 32, 24)


def shrunk(pixels: np.ndarray, side: int | None) -> np.ndarray:
    """To that longer side."""
    zoom = min(1, side / max(pixels.shape[:2])) if side else 1
    return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def main() -> None:
    boxes, pictures, table, *only = sys.argv[1:]
    with Path(boxes).open() as file:
        labels = [row for row in csv.DictReader(file) if all(part in row["image"] for part in only)]
    crops = [
        crop(cv2.imread(f"{pictures}/{row['image']}"), [int(row[edge]) for edge in ("x1", "y1", "x2", "y2")])
        for row in labels
    ]
    truth = np.array([row["un_number"] for row in labels])
    rows = []
    for name, reader in {"with the table": CargoReader(table), "without": CargoReader()}.items():
        for side in SIDES:
            started = perf_counter()
            read = np.array([getattr(reader(shrunk(pixels, side)), "un_number", "") for pixels in crops])
            ms = 1000 * (perf_counter() - started) / len(crops)
            right, wrong = (np.count_nonzero((read != "") & agree) for agree in (read == truth, read != truth))
            figures = f"{right} of {np.count_nonzero(truth)}", f"{wrong} of {len(truth)}", f"{ms:.0f}"
            rows.append((name, f"{side} px" if side else "as given", *figures))
    print(render_table(("", "size", "read", "wrong", "ms a marker"), rows, text_columns=2))


if __name__ == "__main__":
    main()
