"""COCO labels, as CVAT, Roboflow and Label Studio export them: a JSON file for each split, in pixels."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hmdnet.data.dataset import Box, Findings
from hmdnet.data.formats.labelling import PICK_LABELS, Labelling, is_set, parse_number, require_small
from hmdnet.data.formats.pixel_boxes import enclosing, onto_picture
from hmdnet.data.given_split import split_named
from hmdnet.data.written_paths import PictureIndex
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Header
from hmdnet.text import read_text

MAX_FILE_MB = 256
_SECTIONS = ("images", "annotations", "categories")


@dataclass
class _Image:
    written: str
    place: str
    recorded_wh: tuple[float, float]
    boxes: list[Box] = field(default_factory=list)

    def agrees_with(self, other: _Image) -> bool:
        ours, theirs = (sorted((box.label, *map(round, box.xyxy)) for box in image.boxes) for image in (self, other))
        return ours == theirs


def is_coco(file: Path) -> bool:
    """By its words alone, so that a damaged file is reported and not passed over."""
    if file.suffix.lower() != ".json":
        return False
    if file.name.lower().endswith(".coco.json"):
        return True
    with file.open("rb") as opened:
        start = opened.read(MAX_FILE_MB << 20).replace(b"\0", b"")
    return b'"images"' in start and (b'"bbox"' in start or b'"categories"' in start)


def open_labels(files: list[Path], pictures: list[Path], findings: Findings) -> Labelling:
    index, classes, splits = PictureIndex(pictures), [], defaultdict(list)
    images: dict[Path, _Image] = {}
    files = list(filter(is_coco, files))
    for file in files:
        names, listed = _read(file, findings)
        classes += names
        split = next(filter(split_named, re.split(r"[-_. ]", file.stem)), None)
        repeats = 0
        for image in listed:
            picture = index.find(image.written, image.place, near=file)
            if picture is None:
                findings.unusable.append(f"{image.place}: there is no picture {image.written}")
                continue
            if not (first := images.setdefault(picture, image)).agrees_with(image):
                raise HmdnetError(
                    f"{first.place} and {image.place} give {picture} different boxes. Remove one, or {PICK_LABELS}."
                )
            repeats += first is not image
            if split and len(files) > 1:  # alone, a file named road_test.json is no test split
                splits[split].append(picture)
        if repeats:
            findings.notes.append(f"{file}: repeats {repeats} pictures with the same boxes; each is taken once")

    def read_boxes(picture: Path, header: Header) -> list[Box]:
        image = images[picture]
        return onto_picture(image.boxes, image.recorded_wh, header, image.place, findings.repairs)

    return Labelling(images, read_boxes, tuple(classes), lists_every_picture=True, splits=splits)


def _read(file: Path, findings: Findings) -> tuple[list[str], list[_Image]]:
    try:
        content = json.loads(read_text(require_small(file, MAX_FILE_MB)), object_hook=_without_outline)
    except (ValueError, RecursionError) as error:
        raise HmdnetError(f"{file}: not valid JSON: {error}") from None
    images, annotations, categories = (_section(content, name, file) for name in _SECTIONS)

    names = {key: str(_get(entry, "name", place)).strip() for key, (place, entry) in _by_id(categories).items()}
    read = {}
    for key, (place, entry) in _by_id(images).items():
        width, height = (parse_number(str(entry.get(side) or 0), place) for side in ("width", "height"))
        read[key] = _Image(str(_get(entry, "file_name", place)), place, (width, height))
    used = set()
    for place, entry in annotations:
        image, category = (_id(_get(entry, key, place)) for key in ("image_id", "category_id"))
        if image not in read or category not in names:
            missing = f"image {image}" if image not in read else f"category {category}"
            raise HmdnetError(f"{place}: names {missing}, which the file does not list")
        bbox = _get(entry, "bbox", place)
        if not isinstance(bbox, list) or len(bbox) != 4:
            raise HmdnetError(f"{place}: bbox should be four numbers: left, top, width and height")
        if "outlined" in entry:
            findings.repairs.append(f"{place}: has no bbox; took its outline's")
        left, top, width, height = (parse_number(str(value), place) for value in bbox)
        attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
        ignored = any(map(is_set, (entry.get("iscrowd"), entry.get("ignore"), attributes.get("difficult"))))
        box = Box(names[category], (left, top, left + width, top + height), place, ignored)
        read[image].boxes.append(enclosing(box, attributes.get("rotation"), findings.repairs))
        used.add(category)

    # Roboflow lists the project itself as a category, above the real ones.
    parents = {
        str(entry.get("supercategory")) for _, entry in categories if entry.get("supercategory") != entry["name"]
    }
    return [name for key, name in names.items() if key in used or name not in parents], list(read.values())


def _without_outline(entry: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a file, so they are dropped as it is parsed. One stands in for a missing bbox."""
    outline = entry.pop("segmentation", None)
    if not entry.get("bbox") and isinstance(outline, list):
        values = [value for part in outline for value in (part if isinstance(part, list) else [part])]
        if len(values) >= 4 and all(isinstance(value, int | float) for value in values):
            xs, ys = values[0::2], values[1::2]
            entry |= {"bbox": [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)], "outlined": True}
    return entry


def _section(content: object, name: str, file: Path) -> list[tuple[str, dict[str, Any]]]:
    entries = content.get(name, [] if name == "annotations" else None) if isinstance(content, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise HmdnetError(f"{file}: a COCO file has a list of objects named `{name}`, and this one does not")
    return [(f"{file}, {name}[{number}]", entry) for number, entry in enumerate(entries)]


def _by_id(entries: list[tuple[str, dict[str, Any]]]) -> dict[str, tuple[str, dict[str, Any]]]:
    found: dict[str, tuple[str, dict[str, Any]]] = {}
    for place, entry in entries:
        key = _id(_get(entry, "id", place))
        if key in found and found[key][1] != entry:
            raise HmdnetError(f"{place}: has the id {key}, as {found[key][0]} does. Give each its own.")
        found[key] = place, entry
    return found


def _get(entry: dict[str, Any], key: str, place: str) -> Any:
    if entry.get(key) in (None, "", []):
        raise HmdnetError(f"{place}: has no `{key}`")
    return entry[key]


def _id(value: object) -> str:
    """Tools write the same id as 7, 7.0 and "7"."""
    return str(value).strip().removesuffix(".0")
