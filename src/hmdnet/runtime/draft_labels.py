"""A model's detections as a VOC dataset, for a person to correct."""

from __future__ import annotations

import itertools
from pathlib import Path
from xml.etree import ElementTree

import cv2

from hmdnet.errors import printable
from hmdnet.runtime.detections import Detections
from hmdnet.runtime.files import write_atomically
from hmdnet.runtime.frames import Frame, is_video
from hmdnet.runtime.pictures import PICTURE_SUFFIXES

MODEL_LABELLED = "model-labelled"  # a mark that editors drop when they save the file


def save_draft(source: Path, frame: Frame, found: Detections, folder: Path) -> bool:
    """Put the picture and its labels side by side. Returns False if it has labels there, which may be corrected."""
    folder.mkdir(parents=True, exist_ok=True)
    if is_video(source):
        stem, suffix = f"{source.stem}-{frame.number:06}", ".jpg"
        data = cv2.imencode(".jpg", frame.picture.pixels)[1].tobytes()
    else:
        stem, suffix, data = source.stem, source.suffix, source.read_bytes()

    for number in itertools.count(1):
        picture = folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}"
        labels = picture.with_suffix(".xml")
        if picture.exists() and picture.read_bytes() == data:
            break
        # Labels go by the name without its suffix, so that must be free.
        if not any(picture.with_suffix(other).exists() for other in (suffix, ".xml", *PICTURE_SUFFIXES)):
            write_atomically(picture, [data])
            break
    if labels.exists():
        return False
    write_atomically(labels, [_as_voc(picture.name, frame.picture.source_wh, found)])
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
