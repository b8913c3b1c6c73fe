"""Detections laid out by hand, for the parts of `watch` that come after the network."""

import numpy as np

from hmdnet.roadside.event import ModelVersion
from hmdnet.roadside.models import Look
from hmdnet.roadside.source import Shot
from hmdnet.runtime.detections import Detections
from hmdnet.runtime.pictures import Picture

GREY = np.full((720, 1280, 3), 100, np.uint8)
MODEL = ModelVersion(name="test", version=None, bundle_id="0" * 64)


def look(number, markers=(), rate=25, pixels=GREY):
    """Each marker is x, y, and then perhaps its size and its score. The threshold is 0.5."""
    boxes = []
    for x, y, size, score in ((*marker, *(30, 0.9)[len(marker) - 2 :]) for marker in markers):
        if 0 <= x <= 1280 and 0 <= y <= 720:
            xyxy = np.clip([x - size / 2, y - size / 2, x + size / 2, y + size / 2], 0, (1280, 720) * 2)
            boxes.append({"xyxy": xyxy, "score": score, "label": "marker"})
    shot = Shot(Picture.from_array(pixels), number, number / rate, 1.8e9 + number / rate, f"frame {number}")
    return Look(shot, Detections.from_json(boxes), 0.5, MODEL)
