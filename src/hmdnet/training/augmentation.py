"""How far pictures are varied in training. params.yaml explains each setting."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Augmentation:
    """Everything is off by default. Each factor `f` is drawn between 1/f and f, so 1 switches it off."""

    mosaic: bool = False
    mirror: bool = False
    scale: float = 1.0
    aspect: float = 1.0
    saturation: float = 1.0
    exposure: float = 1.0
    hue: float = 0.0  # the largest turn, as a share of the colour wheel
    angle: float = 0.0  # the largest tilt, in degrees
    shape: int = 0  # by how many pixels a batch's long side may differ from the usual
    window: int | None = None  # the longest that a side of a batch's pictures usually is
    shrink: float = 1.0  # the largest further factor by which a picture is made smaller
    paste: int = 0  # markers copied into each picture
    diamonds: float = 0.0  # the share of those that are cut out as a diamond
    blur: float = 0.0  # these three are shares of the pictures
    night: float = 0.0
    fog: float = 0.0


def factors(largest: float, count: int, random: np.random.Generator) -> np.ndarray:
    return largest ** random.uniform(-1, 1, count)


def distortions(settings: Augmentation, count: int, random: np.random.Generator) -> np.ndarray:
    """(count, 2, 2) matrices that stretch, mirror and turn, and keep areas."""
    stretch = np.sqrt(factors(settings.aspect, count, random))
    side = random.choice([-1, 1], count) if settings.mirror else 1
    angle = random.uniform(-1, 1, count) * math.radians(settings.angle)
    turns = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], 1).reshape(count, 2, 2)
    return np.stack([stretch * side, 1 / stretch], 1)[:, :, None] * turns
