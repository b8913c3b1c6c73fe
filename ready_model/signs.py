"""Drawn road signs. They are what a placard is most easily taken for, and the public pictures hold only a few."""

from random import Random

import cv2
import numpy as np

_SIDE = 128  # a sign is drawn this large, and then shrunk
_WHITE, _BLACK, _GREY = (240, 240, 240), (25, 25, 25), (130, 130, 130)
_RED, _BLUE, _YELLOW, _ORANGE = (35, 30, 200), (170, 80, 10), (20, 200, 245), (20, 120, 240)
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_DIAMOND = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
_TRIANGLE = np.array([(0, -1), (1, 0.75), (-1, 0.75)])
_DISC = np.divide(cv2.ellipse2Poly((0, 0), (100, 100), 0, 0, 360, 15), 100)
_ARROW = np.array([(0, -1), (0.6, -0.2), (0.2, -0.2), (0.2, 1), (-0.2, 1), (-0.2, -0.2), (-0.6, -0.2)])
_BAR = _SQUARE * (1, 0.22)

# Each is its layers: an outline, its size and its colour.
_SIGNS = (
    [(_DIAMOND, 1, _GREY), (_DIAMOND, 0.95, _WHITE), (_DIAMOND, 0.6, _YELLOW)],  # priority road
    [(_DIAMOND, 1, _WHITE), (_DIAMOND, 0.62, _BLACK), (_DIAMOND, 0.57, _YELLOW)],
    [(_DIAMOND, 1, _GREY)],  # its back
    [(_DIAMOND, 1, _YELLOW), (_ARROW, 0.55, _BLACK)],
    [(_DIAMOND, 1, _ORANGE), (_ARROW[:, ::-1], 0.55, _BLACK)],
    [(_SQUARE, 1, _BLUE), (_TRIANGLE, 0.85, _WHITE), (_ARROW, 0.4, _BLACK)],  # a crossing
    [(_SQUARE, 1, _BLUE), (_ARROW, 0.8, _WHITE)],
    [(_TRIANGLE, 1, _RED), (_TRIANGLE, 0.68, _WHITE), (_ARROW, 0.35, _BLACK)],
    [(-_TRIANGLE, 1, _RED), (-_TRIANGLE, 0.65, _WHITE)],
    [(_DISC, 1, _RED), (_DISC, 0.75, _WHITE), (_ARROW, 0.5, _BLACK)],
    [(_DISC, 1, _RED), (_BAR, 0.75, _WHITE)],
    [(_DISC, 1, _RED), (_DISC, 0.78, _BLUE), (_BAR @ [[0.7, 0.7], [-0.7, 0.7]], 0.9, _RED)],
    [(_DISC, 1, _BLUE), (_ARROW[:, ::-1], 0.75, _WHITE)],
)


def with_signs(picture: np.ndarray, count: int, random: Random) -> np.ndarray:
    """A copy, with signs on poles in its upper part."""
    picture, (height, width, _) = picture.copy(), picture.shape
    for _ in range(count):
        tall = round(height * 0.035 * 4 ** random.random())
        wide = round(tall * random.uniform(0.65, 1.05))
        left, top = random.randrange(width - wide), random.randrange(height * 2 // 3 - tall)
        pole = (left + wide // 2, top + tall // 2), (left + wide // 2, top + 3 * tall)
        cv2.line(picture, *pole, (random.randint(50, 150),) * 3, max(1, tall // 14), cv2.LINE_AA)

        sign = np.zeros((_SIDE, _SIDE, 4), np.uint8)
        for outline, size, colour in random.choice(_SIGNS):
            cv2.fillPoly(sign, [((outline * size + 1) * (_SIDE - 1) / 2).round().astype(np.int32)], (*colour, 255))
        small = cv2.GaussianBlur(cv2.resize(sign, (wide, tall), interpolation=cv2.INTER_AREA), (3, 3), 0.6)
        place, opacity = picture[top : top + tall, left : left + wide], small[..., 3:] / 255
        # Lit and hazed like its surroundings.
        haze, light = random.uniform(0, 0.5), random.uniform(0.5, 1)
        lit = small[..., :3] * light * (1 - haze) + opacity * haze * place.mean((0, 1))
        place[:] = lit + place * (1 - opacity)
    return picture
