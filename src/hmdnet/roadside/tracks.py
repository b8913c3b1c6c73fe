"""Following markers from frame to frame.

Markers are small and quick, so their boxes in two frames often do not overlap. Distances are therefore measured
between middles, in marker sizes, from where each marker was expected.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from hmdnet.roadside.models import Look
from hmdnet.runtime.pictures import crop

_MOST_MARKERS = 32  # in a frame, since each track may hold a frame in memory
_MOST_SPOTS, _MOST_VIEWS = 600, 5
_FIRST_REACH, _REACH, _PHOTO_REACH = 3.0, 1.2, 12.0  # sizes: before the speed is known, after, and between photos
_SPEED_ERROR = 0.6
_MOST_GROWTH = 2.0
_MOST_DIFFERENCE = 18  # grey levels between the surroundings of one marker in two photos


class Spot(NamedTuple):
    """A marker in one frame."""

    frame: int
    seconds: float
    place: complex  # of its middle: x + iy
    size: float
    xyxy: list[float]
    score: float
    label: str
    is_whole: bool  # not cut by the picture's edge
    surroundings: np.ndarray | None  # in a photo

    @property
    def clarity(self) -> float:
        return self.score * self.size * (1 if self.is_whole else 0.3)


class Track:
    def __init__(self, spot: Spot, look: Look) -> None:
        self.first = self.last = self.clearest = spot
        self.identity, self.time = look.shot.identity, look.shot.time
        self.spots: dict[int, Spot] = {}  # by frame
        self.velocity: complex | None = None  # pixels a frame
        self.sure_frames, self.missed_frames, self.score, self.has_moved = 0, 0, 0.0, False
        self.look: Look | None = look  # at its clearest; None once its event is made
        self.views: list[tuple[float, np.ndarray]] = []  # its clearest crops, for reading

    def expected(self, frame: int) -> complex:
        return self.last.place + (self.velocity or 0) * (frame - self.last.frame)

    def distance(self, spot: Spot) -> float:
        """Below 1 if the spot could be this marker."""
        last, frames = self.last, spot.frame - self.last.frame
        size, growth = max(last.size, spot.size), abs(math.log(spot.size / last.size))
        if growth > math.log(_MOST_GROWTH) and last.is_whole and spot.is_whole:
            return math.inf
        if spot.surroundings is not None and last.surroundings is not None:
            # Photos may be of different vehicles at the one line where the camera is triggered.
            if cv2.absdiff(spot.surroundings, last.surroundings).mean() > _MOST_DIFFERENCE:
                return math.inf
            reach = _PHOTO_REACH * size
        elif self.velocity is None:
            reach = _FIRST_REACH * size * min(frames, 2)
        else:
            reach = _REACH * size + _SPEED_ERROR * abs(self.velocity) * frames
        return abs(spot.place - self.expected(spot.frame)) / reach + 0.3 * (spot.label != last.label)

    def add(self, spot: Spot, look: Look, keeps_views: bool) -> None:
        if self.spots:
            step = (spot.place - self.last.place) / (spot.frame - self.last.frame)
            self.velocity = step if self.velocity is None else (self.velocity + step) / 2
        self.spots[spot.frame] = self.last = spot
        if len(self.spots) > _MOST_SPOTS:
            del self.spots[next(iter(self.spots))]
        self.missed_frames, self.score = 0, max(self.score, spot.score)
        self.has_moved |= abs(spot.place - self.first.place) > spot.size / 2
        if spot.score < look.threshold or self.look is None:
            return
        self.sure_frames += 1
        if spot.clarity > self.clearest.clarity:
            self.clearest, self.look = spot, look
        if keeps_views and (len(self.views) < _MOST_VIEWS or spot.clarity > self.views[-1][0]):
            self.views.append((spot.clarity, crop(look.shot.full_pixels, spot.xyxy)))
            self.views = sorted(self.views, key=lambda view: -view[0])[:_MOST_VIEWS]


def follow(tracks: list[Track], look: Look, in_photos: bool, keeps_views: bool) -> list[Track]:
    """Give each marker to the nearest track that it could belong to. Returns new tracks for the sure ones left."""
    spots = _spots(look, in_photos)
    for track in tracks:
        track.missed_frames += 1
    # A track that has proved itself chooses before one that may be a flicker.
    pairs = [
        (track.velocity is None, distance, track_index, spot_index)
        for track_index, track in enumerate(tracks)
        for spot_index, spot in enumerate(spots)
        if (distance := track.distance(spot)) < 1
    ]
    free = dict(enumerate(spots))
    for *_, track_index, spot_index in sorted(pairs):
        if tracks[track_index].missed_frames and spot_index in free:
            tracks[track_index].add(free.pop(spot_index), look, keeps_views)
    new = [Track(spot, look) for spot in free.values() if spot.score >= look.threshold]
    for track in new:
        track.add(track.first, look, keeps_views)
    return new


def _spots(look: Look, in_photos: bool) -> list[Spot]:
    shot, found, spots = look.shot, look.found, []
    width, height = shot.picture.source_wh
    for xyxy, score, label in zip(found.xyxy[:_MOST_MARKERS].tolist(), found.scores.tolist(), found.labels):
        left, top, right, bottom = xyxy
        place, size = complex(left + right, top + bottom) / 2, max(right - left, bottom - top)
        is_whole = min(left, top, width - right, height - bottom) > 0.03 * size
        surroundings = _surroundings(look, place, size) if in_photos else None
        spots.append(Spot(shot.number, shot.seconds, place, size, xyxy, score, label, is_whole, surroundings))
    return spots


def _surroundings(look: Look, place: complex, size: float) -> np.ndarray:
    picture = look.shot.picture
    zoom = picture.pixels.shape[1] / picture.source_wh[0]
    side = max(1, round(3 * size * zoom))
    patch = cv2.getRectSubPix(picture.pixels, (side, side), (place.real * zoom, place.imag * zoom))
    return cv2.resize(patch, (8, 8), interpolation=cv2.INTER_AREA)
