"""YOLO labels: a line for each box or polygon, in fractions of the picture."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from hmdnet.data.dataset import Box, Findings
from hmdnet.data.formats.labelling import PICK_LABELS, Labelling, parse_number, require_small
from hmdnet.data.formats.pairing import pair_labels, report_orphans
from hmdnet.data.given_split import splits_in_config
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Header
from hmdnet.text import read_text
from hmdnet.yaml_file import read_yaml

# Tools let a box run somewhat off the edge. Beyond this, the numbers are not fractions at all.
_LARGEST_FRACTION = 1.5


def open_labels(root: Path, files: list[Path], pictures: list[Path], findings: Findings) -> Labelling:
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    pairs = pair_labels(pictures, texts, findings)
    report_orphans(list(filter(_holds_boxes, sorted(set(texts) - set(pairs.values())))), pairs, findings)
    if config := _find_config(files):
        settings = read_yaml(config)
        lines = _LineReader(_names_in_config(settings["names"], config), config, "kpt_shape" in settings, findings)
        _require_one_order(lines.classes, config, files)
    else:
        lines = _LineReader(*_names_in_list(root, files), has_keypoints=False, findings=findings)

    def read_boxes(picture: Path, header: Header) -> list[Box]:
        file = require_small(pairs[picture])
        numbered = enumerate(map(_fields, read_text(file).splitlines()), 1)
        return [lines.box(fields, f"{file} line {number}", *header.upright_wh) for number, fields in numbered if fields]

    splits = splits_in_config(config, pictures, findings) if config else {}
    return Labelling(pairs, read_boxes, tuple(lines.classes.values()), splits=splits)


def _holds_boxes(file: Path) -> bool:
    with file.open("rb") as opened:
        return re.match(rb"\W*\d[\d.]*([\s,;]+[-\d.,e]+){4}", opened.read(200)) is not None


def _require_one_order(classes: dict[int, str], config: Path, files: list[Path]) -> None:
    for file in files:
        if file.name.lower() == "classes.txt":
            for number, name in enumerate(map(str.strip, read_text(require_small(file)).splitlines())):
                if name in classes.values() and classes.get(number) != name:
                    raise HmdnetError(f"{file} and {config} give {name} different numbers. Correct or remove one.")


def _find_config(files: list[Path]) -> Path | None:
    """The dataset's data.yaml, under whatever name."""
    candidates = (require_small(file) for file in files if file.suffix.lower() in (".yaml", ".yml"))
    named = (file for file in candidates if b"names" in file.read_bytes().replace(b"\0", b""))
    configs = [file for file in named if "names" in read_yaml(file)]
    if len(configs) > 1:
        raise HmdnetError(
            f"{configs[0]} and {configs[1]} each describe a dataset. Keep one, list both datasets in `data.merge`, "
            f"or {PICK_LABELS}."
        )
    return configs[0] if configs else None


@dataclass
class _LineReader:
    classes: dict[int, str]
    classes_file: Path
    has_keypoints: bool
    findings: Findings
    _met_polygon: bool = False

    def box(self, fields: list[str], place: str, width: int, height: int) -> Box:
        class_id, *values = (parse_number(text, place) for text in (fields[:5] if self.has_keypoints else fields))
        if len(values) < 4 or len(values) % 2:
            hint = " If the last is a score, remove it." if len(values) == 5 else ""
            raise HmdnetError(
                f"{place}: {len(fields)} numbers, but a line is a class and then either "
                f"centre x, centre y, width and height, or the x y pairs of a polygon.{hint}"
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
            left, top, right, bottom = x - w / 2, y - h / 2, x + w / 2, y + h / 2
        else:
            left, top, right, bottom = min(values[0::2]), min(values[1::2]), max(values[0::2]), max(values[1::2])
            if not self._met_polygon:
                self.findings.notes.append(f"lines with more than a box's numbers, as {place}, were read as polygons")
            self._met_polygon = True
        return Box(self.classes[int(class_id)], (left * width, top * height, right * width, bottom * height), place)


def _names_in_config(names: object, config: Path) -> dict[int, str]:
    numbered = dict(enumerate(names)) if isinstance(names, list) else names
    if (
        not isinstance(numbered, dict)
        or not numbered
        or not all(str(number).isdecimal() and not isinstance(name, list | dict) for number, name in numbered.items())
    ):
        raise HmdnetError(f"{config}: `names` must list the classes, as in `names: [diamond, plate]`")
    return dict(sorted((int(number), str(name)) for number, name in numbered.items() if name not in (None, "")))


def _names_in_list(root: Path, files: list[Path]) -> tuple[dict[int, str], Path]:
    # A darknet folder often holds coco.names as well. Its obj.data says which file is meant.
    darknet = b" ".join(require_small(file).read_bytes() for file in files if file.name.lower() == "obj.data")
    files = [file for file in files if file.suffix == ".names" and os.fsencode(file.name) in darknet] or files
    lists = {
        tuple(line.strip() for line in read_text(require_small(file)).rstrip().splitlines()): file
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
    """Split on blanks, semicolons or commas. Between two digits of a line that has others too, a comma is a point."""
    line = line.partition("#")[0].replace(";", " ").strip()
    if re.search(r"\d\s+[-\d.]", line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    return line.replace(",", " ").split()
