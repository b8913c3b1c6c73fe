"""YOLO labels: a line for each box or polygon, in fractions of the picture."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from hmdnet.data.dataset import Box, parse_number
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Header
from hmdnet.text import read_text, read_yaml

# Tools let a box run somewhat off the edge. Beyond this, the numbers are not fractions at all.
_LARGEST_FRACTION = 1.5


def find_config(files: list[Path]) -> Path | None:
    """The dataset's data.yaml, under whatever name."""
    candidates = (file for file in files if file.suffix.lower() in (".yaml", ".yml"))
    configs = [file for file in candidates if b"names" in file.read_bytes() and "names" in read_yaml(file)]
    if len(configs) > 1:
        raise HmdnetError(f"{configs[0]} and {configs[1]} each describe a dataset. Keep one of them.")
    return configs[0] if configs else None


@dataclass
class YoloReader:
    classes: dict[int, str]
    classes_file: Path
    has_keypoints: bool
    polygons: list[str] = field(default_factory=list)  # the places of those read so far

    @classmethod
    def of(cls, root: Path, files: list[Path], config: Path | None) -> "YoloReader":
        if config:
            settings = read_yaml(config)
            return cls(_names_in_config(settings["names"], config), config, "kpt_shape" in settings)
        return cls(*_names_in_list(root, files), has_keypoints=False)

    def read_boxes(self, file: Path, header: Header) -> list[Box]:
        lines = (
            (f"{file} line {number}", _fields(line)) for number, line in enumerate(read_text(file).splitlines(), 1)
        )
        return [self._box(fields, place, *header.upright_wh) for place, fields in lines if fields]

    def _box(self, fields: list[str], place: str, width: int, height: int) -> Box:
        class_id, *values = (parse_number(text, place) for text in (fields[:5] if self.has_keypoints else fields))
        if len(values) < 4 or len(values) % 2:
            raise HmdnetError(
                f"{place}: {len(fields)} numbers, but a line is a class and then either "
                "centre x, centre y, width and height, or the x y pairs of a polygon."
            )
        if class_id not in self.classes:
            raise HmdnetError(f"{place}: class {fields[0]} has no name in {self.classes_file}. Classes count from 0.")
        if max(map(abs, values)) > _LARGEST_FRACTION:
            raise HmdnetError(
                f"{place}: {' '.join(fields[1:9])} looks like pixels, but YOLO boxes are fractions of the picture. "
                f"Divide by {width}x{height}."
            )
        if len(values) == 4:
            x, y, w, h = values
            values = [x - w / 2, y - h / 2, x + w / 2, y + h / 2]
        else:
            self.polygons.append(place)
        xs, ys = values[0::2], values[1::2]
        return Box(
            self.classes[int(class_id)], (min(xs) * width, min(ys) * height, max(xs) * width, max(ys) * height), place
        )


def _names_in_config(names: object, config: Path) -> dict[int, str]:
    numbered = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(numbered, dict) or not numbered or not all(str(number).isdecimal() for number in numbered):
        raise HmdnetError(f"{config}: `names` must list the classes, as in `names: [diamond, plate]`")
    return dict(sorted((int(number), str(name)) for number, name in numbered.items() if name not in (None, "")))


def _names_in_list(root: Path, files: list[Path]) -> tuple[dict[int, str], Path]:
    lists = {
        tuple(line.strip() for line in read_text(file).rstrip().splitlines()): file
        for file in files
        if file.name.lower() == "classes.txt" or file.suffix.lower() in (".names", ".labels")
    }
    if not lists:
        raise HmdnetError(
            f"{root}: the classes have no names. Give the dataset's top folder, "
            "which holds a data.yaml with `names: [...]`, or a classes.txt."
        )
    if len(lists) > 1:
        raise HmdnetError(f"{' and '.join(map(str, lists.values()))} list different classes. Make them agree.")
    ((names, file),) = lists.items()
    return {number: name for number, name in enumerate(names) if name}, file


def _fields(line: str) -> list[str]:
    """Split on blanks or commas. Between two digits of a line that has blanks too, a comma is a decimal mark."""
    line = line.partition("#")[0].strip()
    if re.search(r"\d\s+[-\d.]", line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    return line.replace(",", " ").split()
