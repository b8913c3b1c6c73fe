"""YOLO labels: a line for each box or polygon, in fractions of the picture."""

import re
from pathlib import Path

from hmdnet.data.dataset import Box, parse_number
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Header
from hmdnet.text import read_text, read_yaml

# Tools let a box run somewhat off the edge. Beyond this, the numbers are not fractions at all.
_LARGEST_FRACTION = 1.5


def find_config(files: list[Path]) -> Path | None:
    """The dataset's data.yaml, under whatever name."""
    configs = [file for file in files if file.suffix.lower() in (".yaml", ".yml") and "names" in read_yaml(file)]
    if len(configs) > 1:
        raise HmdnetError(f"{configs[0]} and {configs[1]} each describe a dataset. Keep one of them.")
    return configs[0] if configs else None


def read_classes(root: Path, files: list[Path], config: Path | None) -> dict[int, str]:
    if config:
        names = read_yaml(config)["names"]
        if isinstance(names, list) and names:
            return {number: str(name) for number, name in enumerate(names)}
        if isinstance(names, dict) and names and all(str(number).isdecimal() for number in names):
            return dict(sorted((int(number), str(name)) for number, name in names.items()))
        raise HmdnetError(f"{config}: `names` must list the classes, as in `names: [diamond, plate]`")

    lists = {
        tuple(line.strip() for line in read_text(file).rstrip().splitlines()): file
        for file in files
        if file.name.lower() == "classes.txt" or file.suffix.lower() in (".names", ".labels")
    }
    if not lists:
        raise HmdnetError(f"{root}: the classes have no names. Add a data.yaml with `names: [...]`, or a classes.txt.")
    if len(lists) > 1:
        raise HmdnetError(f"{' and '.join(map(str, lists.values()))} list different classes. Make them agree.")
    return {number: name for number, name in enumerate(next(iter(lists))) if name}


def read_boxes(file: Path, header: Header, classes: dict[int, str]) -> list[Box]:
    width, height = header.upright_wh
    boxes = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        fields = _fields(line)
        if not fields:
            continue
        place = f"{file} line {number}"
        class_id, *values = (parse_number(text, place) for text in fields)
        if len(values) < 4 or len(values) % 2:
            raise HmdnetError(
                f"{place}: {len(fields)} numbers, but a line is a class and then either "
                "centre x, centre y, width and height, or the x y pairs of a polygon."
            )
        if class_id not in classes:
            raise HmdnetError(
                f"{place}: class {fields[0]} has no name. The dataset names {len(classes)}, counted from 0."
            )
        if max(map(abs, values)) > _LARGEST_FRACTION:
            raise HmdnetError(
                f"{place}: {' '.join(fields[1:5])} looks like pixels, but YOLO boxes are fractions of the picture. "
                f"Divide by {width}x{height}."
            )
        if len(values) == 4:
            x, y, w, h = values
            values = [x - w / 2, y - h / 2, x + w / 2, y + h / 2]
        xs, ys = values[0::2], values[1::2]
        xyxy = (min(xs) * width, min(ys) * height, max(xs) * width, max(ys) * height)
        boxes.append(Box(classes[int(class_id)], xyxy, place))
    return boxes


def _fields(line: str) -> list[str]:
    """Split on blanks or commas. Between two digits of a line that has blanks too, a comma is a decimal mark."""
    line = line.partition("#")[0].strip()
    if re.search(r"\d\s+[-\d.]", line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    return line.replace(",", " ").split()
