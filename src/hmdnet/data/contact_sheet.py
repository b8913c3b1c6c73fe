"""One picture of many, with their boxes drawn, in which a wrong reading shows at a glance."""

from itertools import chain, islice
from pathlib import PurePosixPath

import cv2
import numpy as np

from hmdnet.data.intake import Intake
from hmdnet.errors import printable
from hmdnet.runtime.letterbox import Placement
from hmdnet.runtime.pictures import to_jpeg

_COLUMNS, _TILES, _TILE_SIDE, _CAPTION_HEIGHT = 5, 30, 384, 20
_GREEN, _AMBER, _WHITE = (80, 230, 60), (0, 190, 255), (255, 255, 255)
_MOST_NAMED_BOXES = 8
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.45


def contact_sheet(intake: Intake) -> bytes:
    """A JPEG. Boxes to find are green, and those to ignore amber."""
    tiles = [_tile(intake, index) for index in _chosen(intake)] or [
        np.zeros((_CAPTION_HEIGHT, _TILE_SIDE, 3), np.uint8)
    ]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % min(_COLUMNS, len(tiles)))
    rows = [np.hstack(tiles[start : start + _COLUMNS]) for start in range(0, len(tiles), _COLUMNS)]
    return to_jpeg(np.vstack(rows))


def _chosen(intake: Intake) -> list[int]:
    """Some that were repaired, one of each class, and the rest from all over the dataset."""
    samples = intake.dataset.samples
    mentioned = {
        PurePosixPath(text.partition(": ")[0].partition(" line ")[0]).stem for text in intake.dataset.findings.repairs
    }
    repaired = (index for index, sample in enumerate(samples) if PurePosixPath(sample.name).stem in mentioned)
    by_class = {one: index for index, sample in enumerate(samples) for one in sample.labels.class_ids.tolist()}
    spread = np.random.default_rng(0).permutation(len(samples))[:_TILES].tolist()
    wanted = chain(islice(repaired, _COLUMNS), islice(by_class.values(), _TILES // 2), spread)
    return list(dict.fromkeys(wanted))[:_TILES]


def _tile(intake: Intake, index: int) -> np.ndarray:
    sample = intake.dataset.samples[index]
    input_wh, labels = intake.decoded.input_wh, sample.labels
    zoom = _TILE_SIDE / max(input_wh)
    tile = cv2.resize(intake.decoded.pixels(intake.rows[index]), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    boxes = (Placement(sample.size_wh, input_wh).to_input(labels.xyxy) * zoom).round().astype(int).tolist()
    for (left, top, right, bottom), class_id, ignored in zip(boxes, labels.class_ids, labels.crowd, strict=True):
        cv2.rectangle(tile, (left, top), (right, bottom), _AMBER if ignored else _GREEN)
        if not ignored and len(labels) <= _MOST_NAMED_BOXES:
            _write(tile, intake.dataset.classes[class_id], (left, max(top - 5, 12)), _GREEN)
    tile = cv2.copyMakeBorder(tile, 0, _CAPTION_HEIGHT, 2, 2, cv2.BORDER_CONSTANT)
    _write(tile, f"{sample.split}  {PurePosixPath(sample.name).name}", (4, len(tile) - 6), _WHITE)
    return tile


def _write(canvas: np.ndarray, text: str, origin: tuple[int, int], colour: tuple[int, ...]) -> None:
    (width, height), below = cv2.getTextSize(printable(text), _FONT, _FONT_SCALE, 1)
    cv2.rectangle(
        canvas, (origin[0], origin[1] - height), (origin[0] + width, origin[1] + below), (0, 0, 0), cv2.FILLED
    )
    cv2.putText(canvas, printable(text), origin, _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)
