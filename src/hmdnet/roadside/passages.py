"""Deciding when a vehicle has passed."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from hmdnet.roadside.grouping import move_together, share_a_photo
from hmdnet.roadside.models import Look
from hmdnet.roadside.tracks import Spot, Track, follow

_GAP_SECONDS, _GAP_FRAMES = 1.0, 3  # for which a marker may be unseen
_LONGEST_WAIT_SECONDS = 10.0  # after which a vehicle that is still in view gets its event
_CHECK_SECONDS = 0.25
_STILL_SECONDS, _MOST_STILL = 600.0, 256


@dataclass(frozen=True)
class Passage:
    tracks: list[Track]  # the earliest first
    look: Look  # the clearest
    views: list[list[np.ndarray]]  # of each track


class Passages:
    def __init__(self, min_frames: int, in_photos: bool = False, keeps_views: bool = False) -> None:
        self._min_frames, self._in_photos, self._keeps_views = min_frames, in_photos, keeps_views
        self._tracks: list[Track] = []
        self._still: deque[Spot] = deque(maxlen=_MOST_STILL)
        self._checked = -math.inf

    @property
    def first_open_frame(self) -> float:
        """All frames before it have had their events."""
        return min((track.first.frame for track in self._tracks if track.look), default=math.inf)

    def see(self, look: Look) -> list[Passage]:
        now = look.shot.seconds
        present = [track for track in self._tracks if not self._is_gone(track, now)]
        self._tracks += follow(present, look, self._in_photos, self._keeps_views)
        if abs(now - self._checked) < _CHECK_SECONDS and not self._in_photos:
            return []
        self._checked = now
        return self._close(now)

    def flush(self) -> list[Passage]:
        """When frames have stopped coming."""
        return self._close(math.inf)

    def _is_gone(self, track: Track, now: float) -> bool:
        unseen = abs(now - track.last.seconds)
        if track.missed_frames < _GAP_FRAMES:  # frames may be seconds apart
            return unseen > (_GAP_SECONDS if self._in_photos else _LONGEST_WAIT_SECONDS)
        # Scattered flickers would join up if each were waited for.
        return self._in_photos or len(track.spots) < _GAP_FRAMES or unseen > _GAP_SECONDS

    def _close(self, now: float) -> list[Passage]:
        def is_overdue(track: Track) -> bool:
            return now - track.first.seconds > _LONGEST_WAIT_SECONDS

        believed = list(filter(self._is_believed, self._tracks))
        passages, decided = [], set()
        for track in believed:
            if track.look and track not in decided and (self._is_gone(track, now) or is_overdue(track)):
                vehicle = self._vehicle_of(track, believed)
                decided.update(vehicle)
                if is_overdue(track) or all(self._is_gone(each, now) or not each.look for each in vehicle):
                    passages += self._conclude(vehicle)

        self._forget(now)
        return passages

    def _forget(self, now: float) -> None:
        gone = {track for track in self._tracks if self._is_gone(track, now)}
        self._tracks = [track for track in self._tracks if track not in gone or self._is_believed(track)]
        # A track whose event is made stays until its companions are decided, to show that they need none.
        first_open = self.first_open_frame
        done = {track for track in gone if not track.look and track.last.frame < first_open}
        self._still += [track.last for track in self._tracks if track in done and not track.has_moved]
        self._tracks = [track for track in self._tracks if track not in done]

    def _is_believed(self, track: Track) -> bool:
        return track.sure_frames >= self._min_frames

    def _vehicle_of(self, track: Track, candidates: list[Track]) -> list[Track]:
        vehicle = [track]
        for member in vehicle:
            if member.look:
                vehicle += [other for other in candidates if other not in vehicle and self._are_joined(member, other)]
        return vehicle

    def _are_joined(self, one: Track, other: Track) -> bool:
        return share_a_photo(one, other) if self._in_photos else move_together(one, other, _GAP_SECONDS)

    def _conclude(self, vehicle: list[Track]) -> list[Passage]:
        vehicle = sorted(vehicle, key=lambda track: track.first.frame)
        look = max(vehicle, key=lambda track: track.clearest.clarity).look
        is_new = all(track.look for track in vehicle) and not all(map(self._stood_there, vehicle))
        views = [[pixels for _, pixels in track.views] for track in vehicle]
        for track in vehicle:
            track.look, track.views = None, []
        return [Passage(vehicle, look, views)] if look and is_new else []

    def _stood_there(self, track: Track) -> bool:
        """A parked vehicle, or a sign that is taken for a marker, comes and goes with the traffic and the light."""
        return not (self._in_photos or track.has_moved) and any(
            abs(spot.place - track.first.place) <= spot.size / 2 and track.first.seconds - spot.seconds < _STILL_SECONDS
            for spot in self._still
        )
