"""A model's detections as a VOC dataset, for a person to correct."""

from __future__ import annotations

import itertools
from pathlib import Path
from xml.etree import ElementTree

from hmdnet.errors import HmdnetError, printable
from hmdnet.runtime.detections import Detections
from hmdnet.runtime.files import write_atomically
from hmdnet.runtime.pictures import PICTURE_SUFFIXES

MODEL_LABELLED = "model-labelled"  # a mark that editors drop when they save the file


def save_draft(wish: Path, data: bytes, size_wh: tuple[int, int], found: Detections) -> bool:
    """Save a picture, under another name if need be, and its labels beside it.

    Returns False if it has labels there already, which may be corrected ones.
    """
    folder, stem, suffix = wish.parent, wish.stem, wish.suffix
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        picture = folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}"
        labels = picture.with_suffix(".xml")
        if picture.exists() and picture.read_bytes() == data:
            for twin in map(picture.with_suffix, PICTURE_SUFFIXES):
                if twin.exists() and not twin.samefile(picture):
                    raise HmdnetError(f"{picture}: would share {labels.name} with {twin.name}. Rename one of them.")
            break
        # Labels go by the name without its suffix, so that must be free.
        if not any(picture.with_suffix(other).exists() for other in (suffix, ".xml", *PICTURE_SUFFIXES)):
            write_atomically(picture, [data])
            break
    if labels.exists():
        return False
    write_atomically(labels, [_as_voc(picture.name, size_wh, found)])
    return True


def _as_voc(name: str, size_wh: tuple[int, int], found: Detections) -> bytes:
    def add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for child, value in children.items():
            ElementTree.SubElement(element, child).text = printable(str(value))
        return element

    root = ElementTree.Element("annotation")
    ElementTree.SubElement(root, "filename").text = printable(name)
    add(root, "source", annotation=MODEL_LABELLED)
    add(root, "size", width=size_wh[0], height=size_wh[1], depth=3)
    for (left, top, right, bottom), label in zip(found.xyxy.round().astype(int).tolist(), found.labels):
        add(add(root, "object", name=label, difficult=0), "bndbox", xmin=left, ymin=top, xmax=right, ymax=bottom)
    return ElementTree.tostring(root, encoding="utf-8")
