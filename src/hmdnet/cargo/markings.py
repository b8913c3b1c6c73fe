"""Which text on a marker is its UN number, its hazard number and its class."""

from __future__ import annotations

import re
from typing import NamedTuple

from hmdnet.cargo.ocr import Line

_SURE = 0.95
_LEAST_DIGIT_PIXELS = 4  # wide. Below that, a 3, an 8 and a 9 are guesses, however sure the network is.
_LEAST_WIDTH = 0.3  # of the marker: smaller figures are a maker's or a date


class Markings(NamedTuple):
    un_number: str
    hazard_number: str | None  # above it, on an orange plate
    class_digit: str | None  # below it, on a placard


def markings(lines: list[Line], width: int) -> Markings | None:
    """Of a marker `width` pixels wide. Its own figures cross its middle; a neighbour's show only in the corners."""
    own = [line for line in lines if line.confidence >= _SURE and line.left < 0.5 < line.right]
    least = max(_LEAST_WIDTH, 4 * _LEAST_DIGIT_PIXELS / width)
    numbers = [line for line in own if re.fullmatch("[0-9]{4}", line.text) and line.right - line.left >= least]
    if len(numbers) != 1:
        return None
    (number,) = numbers
    middle, height = (number.top + number.bottom) / 2, number.bottom - number.top
    above = [line.text for line in own if line.bottom < middle and line.bottom - line.top > 0.6 * height]
    below = [line.text for line in own if line.top > middle]
    hazard_number = next((text for text in above if re.fullmatch("X?[2-9][0-9]{1,2}", text)), None)
    if not (0.55 < middle < 0.9 if hazard_number else 0.3 < middle < 0.7):
        return None
    class_digit = next((text[0] for text in below if re.fullmatch(r"[1-9](\.?[1-6])?", text)), None)
    return Markings(number.text, hazard_number, class_digit)
