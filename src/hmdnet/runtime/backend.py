"""What a Detector needs of whatever runs its network."""

from __future__ import annotations

from typing import Protocol

import numpy as np


class Backend(Protocol):
    name: str
    input_wh: tuple[int, int]

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (H, W, 3) uint8 BGR to boxes (N, 4), as xyxy in input pixels, and scores (N, classes)."""

    def side_by_side(self) -> Backend:
        """The same network, set up for several threads that each bring their own frames."""
