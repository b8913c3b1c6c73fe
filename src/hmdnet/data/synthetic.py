"""A seeded, synthetic dataset, so that the pipeline runs before any real pictures exist.

Highway frames by day, night and fog. Some trucks carry a triangle light, an orange plate or a diamond; the other
vehicles carry look-alikes. It shows that the pipeline works, and says nothing about real roads.
"""

from pathlib import Path
from random import Random

import cv2
import numpy as np
from numpy.typing import ArrayLike

from hmdnet.data.dataset import SYNTHETIC_MARK
from hmdnet.runtime.pictures import to_jpeg

CLASSES = ("triangle-light", "orange-plate", "diamond")
WIDTH, HEIGHT = 640, 360
LANES = (170, 470)
WEATHERS = ((1.0, 0), (1.0, 0), (0.45, 0), (0.55, 90))  # gain and haze: day, day, night, fog

Colour = tuple[int, ...]
Mark = tuple[int, np.ndarray]  # a class and its outline

_RECTANGLE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_TRIANGLE = np.array([(0, -1), (1, 1), (-1, 1)])
_DIAMOND = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
_DISC = np.divide(cv2.ellipse2Poly((0, 0), (100, 100), 0, 0, 360, 20), 100)
_DARK, _WHITE, _AMBER, _ORANGE = (25, 25, 25), (235, 235, 235), (20, 205, 250), (10, 120, 250)
_HAZARD_COLOURS = ((30, 30, 220), (40, 170, 40), (20, 215, 240), _WHITE)
_NUMBER_PLATE_COLOURS = ((190, 70, 20), _WHITE, (60, 220, 230))


def write_synthetic(folder: Path, train: int = 320, val: int = 64, test: int = 64, seed: int = 0) -> None:
    """Write a YOLO dataset with its split."""
    for split, count in {"train": train, "val": val, "test": test}.items():
        for kind in ("images", "labels"):
            (folder / split / kind).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            name = f"synthetic-{split}-{number:04}"
            pixels, marks = synthetic_frame(Random(f"{seed} {name}"))
            (folder / split / "images" / f"{name}.jpg").write_bytes(to_jpeg(pixels))
            (folder / split / "labels" / f"{name}.txt").write_text("".join(map(_yolo_line, marks)))
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    (folder / SYNTHETIC_MARK).write_text(
        "These pictures are generated. Accuracy on them says nothing about real roads.\n"
    )


def synthetic_frame(random: Random) -> tuple[np.ndarray, list[Mark]]:
    canvas, _ = empty_road(random)
    marks = []
    for lane in random.sample(LANES, random.randint(1, 2)):
        marks += draw_vehicle(canvas, lane + random.randint(-40, 40), random.randint(290, 345), random)
    return photographed(canvas, *random.choice(WEATHERS), random), marks


def empty_road(random: Random) -> tuple[np.ndarray, int]:
    """And the row of its horizon."""
    canvas = np.full((HEIGHT, WIDTH, 3), (random.randint(190, 240), 190, 160), np.uint8)
    horizon, asphalt = random.randint(50, 100), random.randint(70, 120)
    canvas[horizon:] = (60, random.randint(90, 140), 80)
    cv2.fillConvexPoly(canvas, np.array([(200, horizon), (440, horizon), (800, 360), (-160, 360)]), (asphalt,) * 3)
    cv2.line(canvas, (320, horizon), (320, HEIGHT), _WHITE, 3)
    for x in (random.randint(15, 70), random.randint(570, 625)):  # road signs
        _shape(canvas, random.choice([_DISC, _RECTANGLE]), (x, horizon - 15), (12, 12), _any_colour(random))
    return canvas, horizon


def photographed(canvas: np.ndarray, gain: float, haze: float, random: Random) -> np.ndarray:
    noise = np.random.default_rng(random.getrandbits(32)).integers(-7, 8, canvas.shape, np.int8)
    lit = cv2.GaussianBlur(canvas, (0, 0), random.uniform(0.4, 1.1)) * np.float32(gain) + haze + noise
    return lit.clip(0, 255).astype(np.uint8)


def draw_vehicle(canvas: np.ndarray, x: float, ground: float, random: Random, zoom: float = 1) -> list[Mark]:
    """Draw a vehicle from the front. Sizes and places are in tenths of its width."""
    is_truck = random.random() < 0.8
    unit = zoom * (random.uniform(15, 21) if is_truck else random.uniform(11, 15))
    roof = 11 if is_truck else 8

    def part(outline: np.ndarray, right: float, up: float, half_wh: tuple[float, float], colour: Colour) -> np.ndarray:
        return _shape(canvas, outline, (x + right * unit, ground - up * unit), np.multiply(half_wh, unit), colour)

    part(_RECTANGLE, 0, (roof + 1) / 2, (5, (roof - 1) / 2), _any_colour(random))
    part(_RECTANGLE, 0, roof - 2.2, (4.2, 1.5), (70, 55, 45))
    for side in (-1, 1):
        part(_RECTANGLE, 3.8 * side, 0.5, (0.9, 0.6), _DARK)
        part(_DISC, 4.2 * side, 3.2, (0.55, 0.55), (200, 245, 255))

    hazmat = is_truck and random.random() < 0.7
    marks = []
    places = [(random.uniform(-3, 3), roof + 0.9), (random.uniform(-2, 2), 2.1), (random.uniform(-3, 3), roof - 5.4)]
    if hazmat and random.random() < 0.7:
        marks.append((0, part(_TRIANGLE, *places[0], (1.3, 0.9), _AMBER)))
    elif random.random() < 0.5:
        part(_RECTANGLE, *places[0], (1.4, 0.4), _AMBER)
    if hazmat and random.random() < 0.7:
        marks.append((1, part(_RECTANGLE, *places[1], (1.2, 0.85), _ORANGE)))
        part(_RECTANGLE, *places[1], (1.2, 0.05), _DARK)
    else:
        part(_RECTANGLE, *places[1], (1.5, 0.45), random.choice(_NUMBER_PLATE_COLOURS))
    if hazmat and random.random() < 0.7:
        marks.append((2, part(_DIAMOND, *places[2], (1.2, 1.2), random.choice(_HAZARD_COLOURS))))
        part(_DISC, *places[2], (0.25, 0.35), _DARK)
    elif random.random() < 0.6:
        part(random.choice([_DISC, _RECTANGLE]), *places[2], (0.8, 0.8), random.choice(_HAZARD_COLOURS))
    return marks


def _shape(
    canvas: np.ndarray, outline: np.ndarray, centre: tuple[float, float], half_wh: ArrayLike, colour: Colour
) -> np.ndarray:
    points: np.ndarray = (outline * np.asarray(half_wh) + centre).round().astype(np.int32)
    cv2.fillConvexPoly(canvas, points, colour, cv2.LINE_AA)
    cv2.polylines(canvas, [points], isClosed=True, color=_DARK, lineType=cv2.LINE_AA)
    return points


def _any_colour(random: Random) -> Colour:
    return tuple(random.randint(40, 230) for _ in range(3))


def _yolo_line(mark: Mark) -> str:
    class_id, points = mark
    left, top, width, height = cv2.boundingRect(points)
    fractions = np.divide((left + width / 2, top + height / 2, width, height), (WIDTH, HEIGHT) * 2)
    return f"{class_id} {' '.join(f'{value:.6f}' for value in fractions)}\n"
