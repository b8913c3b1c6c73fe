"""PASCAL VOC labels, as LabelImg writes them: an XML file for each picture, in pixels."""

import math
from pathlib import Path

from lxml import etree

from hmdnet.data.dataset import Box, parse_number
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Header

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read_boxes(file: Path, header: Header, notes: list[str]) -> list[Box]:
    annotation = _parse(file)
    boxes = []
    for element in annotation.iter("object"):
        place = f"{file} line {element.sourceline}"
        label = _text(element, "name", place)
        left, top, right, bottom = (parse_number(_text(element, f"bndbox/{edge}", place), place) for edge in _EDGES)
        if max(left, top, right, bottom) <= 1 and any(edge % 1 for edge in (left, top, right, bottom)):
            raise HmdnetError(
                f"{place}: {left:g} {top:g} {right:g} {bottom:g} looks like fractions, but VOC boxes are in pixels. "
                f"Multiply by {header.upright_wh[0]}x{header.upright_wh[1]}."
            )
        boxes.append(Box(label, (left, top, right, bottom), place))

    width, height = (
        parse_number(annotation.findtext(f"size/{side}", "").strip() or "0", str(file)) for side in ("width", "height")
    )
    if not boxes or width <= 0 or height <= 0 or (width, height) == header.upright_wh:
        return boxes
    if (width, height) == header.stored_wh:
        notes.append(f"{file}: labelled without the picture's EXIF rotation; boxes turned with it")
        return [_turn_upright(box, header) for box in boxes]

    mismatch = f"{file}: records {width:g}x{height:g}, but the picture is {header.upright_wh[0]}x{header.upright_wh[1]}"
    scale = header.upright_wh[0] / width
    if not math.isclose(scale, header.upright_wh[1] / height, rel_tol=0.01):
        notes.append(f"{mismatch}; boxes taken as the picture's own pixels")
        return boxes
    notes.append(f"{mismatch}; boxes scaled with it")
    return [box._replace(xyxy=tuple(edge * scale for edge in box.xyxy)) for box in boxes]


def _parse(file: Path) -> etree._Element:
    try:
        root = etree.fromstring(file.read_bytes().lstrip(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise HmdnetError(f"{file}: not valid XML: {error.args[0]}") from None
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname.lower()
    if root.tag != "annotation":
        raise HmdnetError(f"{file}: starts with <{root.tag!s}>, but a VOC file starts with <annotation>")
    return root


def _text(element: etree._Element, path: str, place: str) -> str:
    text: str = element.findtext(path, "").strip()
    if not text:
        raise HmdnetError(f"{place}: the object has no <{path}>")
    return text


def _turn_upright(box: Box, header: Header) -> Box:
    """Follow EXIF orientations 5 to 8: each swaps the axes, then mirrors none, one or both."""
    top, left, bottom, right = box.xyxy
    width, height = header.upright_wh
    if header.orientation in (6, 7):
        left, right = width - right, width - left
    if header.orientation in (7, 8):
        top, bottom = height - bottom, height - top
    return box._replace(xyxy=(left, top, right, bottom))
