"""The one way in which a picture becomes a network's input, in training, evaluation and on a device."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from hmdnet.runtime.detections import Detections
from hmdnet.runtime.pictures import Picture

PADDING_GREY = 114


@dataclass(frozen=True)
class Placement:
    """A picture scaled to fit the input, its shape kept, in the top left corner."""

    source_wh: tuple[int, int]
    input_wh: tuple[int, int]

    @property
    def fitted_wh(self) -> tuple[int, int]:
        width, height = self.source_wh
        scale = min(self.input_wh[0] / width, self.input_wh[1] / height)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def to_input(self, xyxy: np.ndarray) -> np.ndarray:
        return xyxy * np.divide(self.fitted_wh * 2, self.source_wh * 2)

    def to_source(self, found: Detections) -> Detections:
        """Map boxes back to the picture, and drop those that lie wholly in the padding."""
        limits = self.source_wh * 2
        xyxy = (found.xyxy * np.divide(limits, self.fitted_wh * 2)).clip(0, limits).astype(np.float32)
        return replace(found, xyxy=xyxy).where((xyxy[:, 2:] > xyxy[:, :2]).all(axis=1))


def letterbox(picture: Picture, input_wh: tuple[int, int]) -> tuple[np.ndarray, Placement]:
    """The (H, W, 3) uint8 input for a picture, and where the picture lies in it."""
    placement = Placement(picture.source_wh, input_wh)
    width, height = placement.fitted_wh
    pixels = picture.pixels
    # Bilinear sampling skips pixels beyond a factor of two. Halving averages them, as a reduced JPEG decode does.
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    if pixels.shape[:2] != (height, width):
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)
    below, right = input_wh[1] - height, input_wh[0] - width
    return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PADDING_GREY,) * 3), placement
