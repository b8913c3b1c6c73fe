"""A generated clip of the synthetic sample's vehicles coming towards the camera in two lanes, often side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from random import Random

import numpy as np

from hmdnet.data.synthetic import HEIGHT, LANES, WEATHERS, WIDTH, draw_vehicle, empty_road, photographed

RATE = 25
FAR, NEAR = 3.0, 0.2  # distances, where the sample's vehicles stand at 1


@dataclass(frozen=True)
class Vehicle:
    seed: str
    has_markers: bool
    x: float
    start: int
    frames: int


def vehicles(number: int, seed: int) -> list[Vehicle]:
    """Half of them with markers."""
    random, scrap = Random(seed), np.zeros((1, 1, 3), np.uint8)
    kinds, free, made = random.sample([True, False] * (number // 2), number), dict.fromkeys(LANES, 0), []
    for index, has_markers in enumerate(kinds):
        seeds = (f"clip {seed} {index} {attempt}" for attempt in count())
        own = next(own for own in seeds if bool(draw_vehicle(scrap, 0, 0, Random(own))) == has_markers)
        lane = min(free, key=free.get)
        made.append(Vehicle(own, has_markers, lane + random.randint(-20, 20), free[lane], random.randint(50, 80)))
        free[lane] += round(made[-1].frames * random.uniform(0.8, 1.6))
    return made


def frames(traffic: list[Vehicle], seed: int) -> Iterator[tuple[np.ndarray, dict[Vehicle, list[np.ndarray]]]]:
    """Each with the outlines of its vehicles' markers. Day turns into night and fog."""
    random = Random(seed)
    road, horizon = empty_road(random)
    length = max(vehicle.start + vehicle.frames for vehicle in traffic) + RATE
    for number in range(length):
        canvas, outlines = road.copy(), {}
        progress = {vehicle: (number - vehicle.start) / vehicle.frames for vehicle in traffic}
        for vehicle in sorted((vehicle for vehicle in traffic if 0 <= progress[vehicle] < 1), key=progress.get):
            zoom = 1 / (FAR + (NEAR - FAR) * progress[vehicle])
            x, ground = WIDTH / 2 + (vehicle.x - WIDTH / 2) * zoom, horizon + (0.9 * HEIGHT - horizon) * zoom
            outlines[vehicle] = [points for _, points in draw_vehicle(canvas, x, ground, Random(vehicle.seed), zoom)]
        weather = (np.interp(number, np.linspace(0, length, len(WEATHERS)), part) for part in np.transpose(WEATHERS))
        yield photographed(canvas, *map(float, weather), random), outlines
