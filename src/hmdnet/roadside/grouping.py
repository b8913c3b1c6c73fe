"""Whether two markers are on one vehicle.

On a rigid body, the way from one marker to another grows with the markers as they come nearer. Measured in marker
sizes it therefore stays the same, and a size is about 0.4 m.
"""

from __future__ import annotations

import numpy as np

from hmdnet.roadside.tracks import Spot, Track

# In sizes, and on the narrow side, as a double event is better than none.
_VEHICLE_WIDTH, _VEHICLE_HEIGHT, _VEHICLE_LENGTH = 4.5, 9.0, 20.0
_NEIGHBOURS = 2.5  # markers this close are on one vehicle, even if their tracks got mixed up
_HANDOVER = 4.0  # from where one marker was expected to where another turned up
_STEADY = 1.15  # the most by which a marker grows or shrinks that keeps its distance
_JITTER, _SIZE_ERROR, _PARALLAX = 0.3, 0.15, 0.02


def move_together(one: Track, other: Track, gap_seconds: float) -> bool:
    pairs = [(spot, other.spots[frame]) for frame, spot in one.spots.items() if frame in other.spots]
    if not pairs:
        earlier, later = sorted((one, other), key=lambda track: track.first.frame)
        way = abs(later.first.place - earlier.expected(later.first.frame))
        return later.first.seconds - earlier.last.seconds <= gap_seconds and way <= _HANDOVER * earlier.last.size

    pairs = [pair for pair in pairs if pair[0].is_whole and pair[1].is_whole] or pairs
    sizes = np.array([(ours.size + theirs.size) / 2 for ours, theirs in pairs])
    offsets = np.array([theirs.place - ours.place for ours, theirs in pairs]) / sizes
    if np.abs(offsets).max() <= _NEIGHBOURS:
        return True
    third = max(1, len(offsets) // 3)
    early, late = _median(offsets[:third]), _median(offsets[-third:])
    offset, travel = _median(offsets), _travel(pairs) / sizes.mean()
    # A vehicle that crosses the picture, without coming nearer, shows its length.
    growth = np.median(sizes[-third:]) / np.median(sizes[:third])
    is_crossing = abs(travel.real) > 1 + 4 * abs(travel.imag) and 1 / _STEADY < growth < _STEADY
    # A box's size is less exact than its middle, so the offset may stretch more than it may turn.
    drift = (late - early) * np.exp(-1j * np.angle(offset))
    slack = _JITTER + _PARALLAX * abs(travel)
    return bool(
        abs(offset.real) <= (_VEHICLE_LENGTH if is_crossing else _VEHICLE_WIDTH)
        and abs(offset.imag) <= _VEHICLE_HEIGHT
        and abs(drift.imag) <= slack
        and abs(drift.real) <= slack + _SIZE_ERROR * abs(offset)
    )


def share_a_photo(one: Track, other: Track) -> bool:
    """A photo shows no motion, and was taken for one vehicle."""
    return not one.spots.keys().isdisjoint(other.spots)


def _travel(pairs: list[tuple[Spot, Spot]]) -> complex:
    return sum(end.place - start.place for start, end in zip(pairs[0], pairs[-1])) / 2


def _median(points: np.ndarray) -> complex:
    return complex(np.median(points.real), np.median(points.imag))
