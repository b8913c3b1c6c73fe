"""The part of the picture whose markers count."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from hmdnet.errors import HmdnetError
from hmdnet.roadside.models import Look


class Region:
    def __init__(self, corners: list[tuple[float, float]]) -> None:
        """A polygon's corners, or two opposite ones of a rectangle, in fractions of the picture."""
        if len(corners) == 2:
            (left, top), (right, bottom) = corners
            corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        self._outline = np.array(corners, np.float32)
        area = cv2.contourArea(self._outline)
        if area <= 1e-6 or (len(corners) == 4 and _crosses_itself(self._outline)):
            raise HmdnetError("the region must enclose an area. Give its corners in order round it, each as x,y.")

    def __call__(self, look: Look) -> Look:
        """Keeps the markers whose middles lie inside."""
        middles = (look.found.xyxy[:, :2] + look.found.xyxy[:, 2:]) / 2 / look.shot.picture.source_wh
        inside = [cv2.pointPolygonTest(self._outline, middle, False) >= 0 for middle in map(tuple, middles.tolist())]
        return replace(look, found=look.found.where(np.array(inside, bool)))


def _crosses_itself(four: np.ndarray) -> bool:
    """As a lane's corners do when they are listed row by row."""
    return len(cv2.convexHull(four)) == 4 and not cv2.isContourConvex(four)
