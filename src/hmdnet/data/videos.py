"""Adjacent frames of a video. A second apart they share few pixels, yet show the same vehicles.

Numbered pictures are taken for a video where they resemble the next one more than those a few numbers on. A camera
that takes one picture of each passing vehicle shows no such pattern.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from pathlib import PurePosixPath

import cv2
import numpy as np
from scipy.ndimage import median_filter

from hmdnet.data.dataset import Sample
from hmdnet.data.decoding import Decoded
from hmdnet.data.given_split import split_named
from hmdnet.data.likeness import relit, share_a_background, unexplained
from hmdnet.data.looks import Looks
from hmdnet.data.shards import THUMBNAIL_SIDE

_FAR = (*range(-24, -4, 2), *range(6, 26, 2))  # steps to the pictures that the next one is held against
_SHORTEST = 12
_STRETCH = 25  # pictures that are judged together
_VIDEO_RANK = 0.8  # the share of those that the next picture typically beats; 0.5 by chance
# The least correlation for frames so many pictures apart. The longer steps reach over a truck that blocked the view.
_LEAST_CORRELATION = {1: 0.4, 2: 0.7, 3: 0.8, 4: 0.85, 6: 0.9, 8: 0.9}
_SMALLEST_VEHICLE = 12  # values of a thumbnail, three to a pixel
_STILL_NEW = 0.15
_MOST_BOXES = 4
_SAME_VEHICLE = 20  # grey levels


def adjacent_frames(decoded: Decoded, looks: Looks) -> Iterator[tuple[int, int]]:
    for series in _numbered_series([sample.name for sample in decoded.samples]):
        in_video = median_filter(_rank_of_next(series, looks), _STRETCH, mode="reflect") >= _VIDEO_RANK
        for step, least in _LEAST_CORRELATION.items():
            earlier, later = series[:-step], series[step:]
            close = in_video[: len(earlier)] & (looks.correlation(earlier, later) >= least)
            for place in np.flatnonzero(close).tolist():
                first, second = int(earlier[place]), int(later[place])
                elsewhen = series[(place + np.arange(1, 4) * len(series) // 4) % len(series)].tolist()
                if _one_scene(decoded, first, second, elsewhen):
                    yield first, second


def in_time(name: str) -> list[int]:
    """A key that sorts one video's frames."""
    return list(map(int, re.findall(r"\d+", PurePosixPath(name).stem.partition(".rf.")[0])))


def _numbered_series(names: list[str]) -> Iterator[np.ndarray]:
    """The indices of pictures whose names differ in their numbers alone, in those numbers' order."""
    series = defaultdict(list)
    for index, path in enumerate(map(PurePosixPath, names)):
        stem = path.stem.partition(".rf.")[0]
        folders = tuple(folder for folder in path.parent.parts if not split_named(folder))
        series[folders, re.sub(r"\d+", "#", stem)].append((in_time(path.name), index))
    for members in series.values():
        if len(members) >= _SHORTEST:
            yield np.array([index for _, index in sorted(members)])


def _rank_of_next(series: np.ndarray, looks: Looks) -> np.ndarray:
    places = np.arange(len(series) - 1)
    to_next = looks.correlation(series[:-1], series[1:])
    beaten, compared = np.zeros(len(places)), np.zeros(len(places))
    for step in _FAR:
        own = places[(places + step >= 0) & (places + step < len(series))]
        beaten[own] += to_next[own] > looks.correlation(series[own], series[own + step])
        compared[own] += 1
    return beaten / np.maximum(compared, 1)


def _one_scene(decoded: Decoded, first: int, second: int, elsewhen: list[int]) -> bool:
    """On a fixed camera's video, the second frame must explain what sets the first apart from other times."""
    pixels, following = decoded.thumbnail(first), decoded.thumbnail(second)
    if not share_a_background(pixels, following):
        return True
    if bool(decoded.samples[first].labels) != bool(decoded.samples[second].labels):
        return False  # or the empty road between them would join all vehicles into one group
    special = min(unexplained(pixels, decoded.thumbnail(other)) for other in elsewhen)
    if special >= _SMALLEST_VEHICLE and unexplained(pixels, following) <= _STILL_NEW * special:
        return True
    return _same_vehicle(decoded, first, second, elsewhen[1])


def _same_vehicle(decoded: Decoded, first: int, second: int, elsewhen: int) -> bool:
    """Whether the surroundings of a box recur around a box of the second frame, and are not there at all times."""

    def alike(one: np.ndarray, other: np.ndarray) -> bool:
        return bool(np.quantile(cv2.absdiff(one, other), 0.9) < _SAME_VEHICLE)

    ours, theirs = (_surroundings(decoded.samples[index], decoded.thumbnail(index)) for index in (first, second))
    usual = _surroundings(decoded.samples[first], relit(decoded.thumbnail(elsewhen), like=decoded.thumbnail(first)))
    return any(
        alike(one, other) and not alike(one, empty) for one, empty in zip(ours, usual, strict=True) for other in theirs
    )


def _surroundings(sample: Sample, pixels: np.ndarray) -> list[np.ndarray]:
    corners = sample.labels.xyxy[:_MOST_BOXES].reshape(-1, 2, 2) * THUMBNAIL_SIDE / sample.size_wh
    centres, sizes = corners.mean(axis=1), (1.5 * (corners[:, 1] - corners[:, 0])).clip(5).astype(int)
    windows = map(cv2.getRectSubPix, repeat(pixels), sizes.tolist(), centres.tolist())
    return [cv2.resize(window, (6, 6), interpolation=cv2.INTER_AREA) for window in windows]
