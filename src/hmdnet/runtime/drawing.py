"""Boxes drawn on a picture."""

from __future__ import annotations

import itertools
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from hmdnet.runtime.detections import Detections
from hmdnet.runtime.pictures import mark_as_output, to_jpeg

_GREEN, _BLACK = (80, 230, 60), (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw(pixels: np.ndarray, found: Detections) -> np.ndarray:
    canvas = pixels.copy()
    thickness = max(1, round(max(canvas.shape) / 640))
    for (left, top, right, bottom), score, label in zip(found.xyxy.astype(int).tolist(), found.scores, found.labels):
        cv2.rectangle(canvas, (left, top), (right, bottom), _GREEN, 2 * thickness)
        caption = f"{label} {score:.2f}"
        (width, height), below = cv2.getTextSize(caption, _FONT, 0.45 * thickness, thickness)
        baseline = max(top - below, height)
        cv2.rectangle(canvas, (left, baseline - height), (left + width, baseline + below), _GREEN, cv2.FILLED)
        cv2.putText(canvas, caption, (left, baseline), _FONT, 0.45 * thickness, _BLACK, thickness, cv2.LINE_AA)
    return canvas


def save_new(pixels: np.ndarray, folder: Path, stem: str) -> None:
    """Save as a JPEG, under a numbered name if that one is taken: the file there may be someone's original."""
    if not folder.exists():
        mark_as_output(folder)
    data = to_jpeg(pixels)
    for number in itertools.count(1):
        with suppress(FileExistsError), (folder / f"{stem}{f'-{number}' if number > 1 else ''}.jpg").open("xb") as file:
            file.write(data)
            return
