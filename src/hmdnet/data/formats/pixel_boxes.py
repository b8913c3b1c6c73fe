"""Boxes that VOC and COCO give in pixels of a recorded size, which need not be the upright picture's."""

import math

from hmdnet.data.dataset import Box
from hmdnet.data.formats.labelling import parse_number
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Header

_OVERHANG = 1.05  # tools let a box run a little off the edge


def onto_picture(
    boxes: list[Box], recorded_wh: tuple[float, float], header: Header, place: str, repairs: list[str]
) -> list[Box]:
    width, height = header.upright_wh
    for box in boxes:
        if max(box.xyxy) <= _OVERHANG and any(edge % 1 for edge in box.xyxy):
            raise HmdnetError(
                f"{box.place}: the box {' '.join(f'{edge:g}' for edge in box.xyxy)} looks like fractions, "
                f"but this format's boxes are in pixels. Multiply by {width}x{height}."
            )
    if not boxes or recorded_wh == header.upright_wh:
        return boxes
    is_missing = min(recorded_wh) <= 0
    if recorded_wh == header.stored_wh or (is_missing and _fit(boxes, header.stored_wh) > _fit(boxes, (width, height))):
        repairs.append(f"{place}: labelled without the picture's EXIF rotation; boxes turned with it")
        return [_turn_upright(box, header) for box in boxes]
    if is_missing:
        repairs.append(f"{place}: records no size; took the picture's")
        return boxes

    mismatch = f"{place}: records {recorded_wh[0]:g}x{recorded_wh[1]:g}, but the picture is {width}x{height}"
    scales = width / recorded_wh[0], height / recorded_wh[1]
    if recorded_wh == (height, width) and not _fit(boxes, (width, height)):
        raise HmdnetError(f"{mismatch}, so it was turned after it was labelled. Turn it back, or label it again.")
    # The picture was resized after labelling if it kept its shape, or if its boxes fit only the recorded size.
    if _fit(boxes, recorded_wh) and (math.isclose(*scales, rel_tol=0.01) or not _fit(boxes, (width, height))):
        repairs.append(f"{mismatch}; boxes scaled with it")
        return [box._replace(xyxy=tuple(map(math.prod, zip(box.xyxy, scales * 2, strict=True)))) for box in boxes]
    repairs.append(f"{mismatch}; boxes taken as the picture's own pixels")
    return boxes


def _fit(boxes: list[Box], size_wh: tuple[float, float]) -> bool:
    return all(edge <= side * _OVERHANG for box in boxes for edge, side in zip(box.xyxy, size_wh * 2, strict=True))


def _turn_upright(box: Box, header: Header) -> Box:
    """Follow EXIF orientations 5 to 8: each swaps the axes, then mirrors none, one or both."""
    top, left, bottom, right = box.xyxy
    width, height = header.upright_wh
    if header.orientation in (6, 7):
        left, right = width - right, width - left
    if header.orientation in (7, 8):
        top, bottom = height - bottom, height - top
    return box._replace(xyxy=(left, top, right, bottom))


def enclosing(box: Box, degrees: object, repairs: list[str]) -> Box:
    """CVAT gives a turned rectangle as it was before the turn, with the angle beside it."""
    angle = math.radians(parse_number(str(degrees or 0), box.place))
    if not angle:
        return box
    repairs.append(f"{box.place}: the box is turned by {degrees} degrees; took the upright one around it")
    left, top, right, bottom = box.xyxy
    cos, sin, x, y = abs(math.cos(angle)), abs(math.sin(angle)), (left + right) / 2, (top + bottom) / 2
    across, down = (right - x) * cos + (bottom - y) * sin, (right - x) * sin + (bottom - y) * cos
    return box._replace(xyxy=(x - across, y - down, x + across, y + down))
