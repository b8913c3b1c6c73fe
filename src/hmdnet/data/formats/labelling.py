"""What the reader of each format gives, and the parts that they share."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hmdnet.data.dataset import Box
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import Header

MAX_LABEL_FILE_MB = 16
PICK_LABELS = "name the labels to use: `--labels PATH` on the command line, `data.labels` in params.yaml"


@dataclass(frozen=True)
class Labelling:
    pictures: Mapping[Path, object]  # its keys are the pictures that have labels, if only empty ones
    read_boxes: Callable[[Path, Header], list[Box]]
    classes: tuple[str, ...] = ()  # empty where the format has no list of them
    lists_every_picture: bool = False  # so that one which it does not know is not a picture without markers
    splits: dict[str, list[Path]] = field(default_factory=dict)  # by the name that the labels give the split


def require_small(file: Path, limit_mb: int = MAX_LABEL_FILE_MB) -> Path:
    if file.stat().st_size > limit_mb << 20:
        raise HmdnetError(f"{file}: larger than the limit of {limit_mb} MB for such a file")
    return file


def parse_number(text: str, place: str) -> float:
    # A comma is a decimal mark, unless it could separate thousands.
    spelt = text if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) else text.replace(",", ".")
    try:
        number = float(spelt)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        hint = " Write decimals with a point, and thousands with no mark." if "," in text else ""
        raise HmdnetError(f"{place}: {text[:40]!r} is not a number.{hint}")
    return number


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")
