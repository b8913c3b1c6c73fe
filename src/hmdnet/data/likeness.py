"""Whether two thumbnails show the same thing.

A fixed camera's pictures agree almost everywhere, so overall likeness proves nothing. Where the backgrounds match, what
counts is the place that differs most: another vehicle shows there, while noise and lighting spread over the picture.
"""

from collections.abc import Iterator
from functools import cache
from itertools import chain

import cv2
import numpy as np

from hmdnet.data.shards import THUMBNAIL_SIDE as SIDE

ORIENTATIONS = 8  # quarter turns, each also mirrored

_CELLS = 8
_TEXTURE = 4.0  # the least energy of detail, in squared grey levels, at which a cell can be matched
_CELL_MATCH = 0.8
_FIXED_SHARE = 0.3  # of the textured cells, matched in place
_MOVED_SHARE = 0.5  # the same after a crop or a turn has been undone
_SAME_DETAIL = 0.8
_CLEAN_TOLERANCE, _ROUGH_TOLERANCE, _EXPOSURE_STEP = 18, 75, 8  # in grey levels
_MOST_STRAYS = 40
_BURNT = 225
_ROUGHNESS_GAIN = 10
_MARGIN = 4
_GRID = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).astype(np.float32)
_NEARBY, _AROUND = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """(SIDE, SIDE, 3), whatever the picture's shape."""
    # Averaging is several times faster by a whole factor.
    whole = [max(1, round(side / SIDE)) * SIDE for side in pixels.shape[1::-1]]
    return cv2.resize(cv2.resize(pixels, whole), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def oriented(pictures: np.ndarray, orientation: int, axes: tuple[int, int] = (0, 1)) -> np.ndarray:
    turned = np.rot90(pictures, orientation % 4, axes)
    return np.ascontiguousarray(np.flip(turned, axes[1]) if orientation >= 4 else turned)


def are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """True for a copy that was re-encoded, resized, relit, cropped or turned a little, and for a video's next frame."""
    if _is_grey(first) != _is_grey(second):
        first, second = (cv2.cvtColor(_grey(pixels), cv2.COLOR_GRAY2BGR) for pixels in (first, second))
    given, second = second, relit(second, like=first)
    detail, other_detail = _detail(first), _detail(second)
    in_place = _matched_share(detail, other_detail)
    if in_place >= _FIXED_SHARE and any(
        _agree_in_place(*pair) for pair in chain([(first, second)], _on_one_curve(first, given))
    ):
        # Any two pictures of noise pass that once they are shrunk, but what detail they keep is unrelated.
        return _correlation(detail, other_detail) >= _SAME_DETAIL / 2 or bool((first == second).all())
    if in_place >= _MOVED_SHARE:
        return False

    flow = _optical_flow().calc(_grey(first), _grey(second), None)  # type: ignore[call-overload]
    aligned = _undo_affine(first, second, flow)
    if _matched_share(detail, _detail(aligned)) >= _MOVED_SHARE:
        inner = (slice(_MARGIN, -_MARGIN),) * 2
        worst = _worst_place(first[inner], relit(aligned[inner], like=first[inner]))
        return in_place < _FIXED_SHARE and worst <= _most_leeway(first)
    followed = cv2.remap(second, _GRID + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # Flow can bend one vehicle into the outline of another, but cannot give it that one's colours.
    strays = unexplained(first, followed) + unexplained(followed, first)
    return strays <= _MOST_STRAYS and _correlation(detail, _detail(followed)) >= _SAME_DETAIL


def share_a_background(first: np.ndarray, second: np.ndarray) -> bool:
    return _matched_share(_detail(first), _detail(second)) >= _FIXED_SHARE


def unexplained(pixels: np.ndarray, other: np.ndarray) -> int:
    """How many pixels have nothing like them within a few places in the other picture."""
    outside = _outside_range(pixels, relit(other, like=pixels), _AROUND)
    return int(np.count_nonzero(outside > _CLEAN_TOLERANCE))


def relit(pixels: np.ndarray, like: np.ndarray) -> np.ndarray:
    """With the other's brightness, contrast and colour cast. One gain for all channels cannot repaint a vehicle."""
    (mean, spread), (own_mean, own_spread) = cv2.meanStdDev(like), cv2.meanStdDev(pixels)
    gain = min(max((spread.sum() + 1) / (own_spread.sum() + 1), 0.5), 2)
    return cv2.transform(pixels, np.hstack([np.eye(3) * gain, mean - gain * own_mean]))


def _on_one_curve(first: np.ndarray, second: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each with the other's histogram, if the exposure differs: gamma and burnt highlights are more than a gain."""
    if abs(sum(cv2.mean(first)) - sum(cv2.mean(second))) > 3 * _EXPOSURE_STEP:
        for pixels, other in ((first, second), (second, first)):
            own, wanted = (np.bincount(image.ravel(), minlength=256).cumsum() for image in (pixels, other))
            yield cv2.LUT(pixels, np.searchsorted(wanted, own).astype(np.uint8)), other


def _agree_in_place(first: np.ndarray, second: np.ndarray) -> bool:
    """A rough copy differs a little everywhere, and may then differ more at its worst place."""
    difference = cv2.absdiff(_grey(first), _grey(second))
    roughness = float(np.sort(_cells(difference.astype(np.float32)), axis=None)[_CELLS**2 // 2])
    tolerance = _CLEAN_TOLERANCE + _ROUGHNESS_GAIN * roughness
    # Brightness is compared pixel for pixel, which finds the smallest vehicle. JPEG smears colour, so that gets leeway.
    unburnt = _grey(cv2.dilate(cv2.max(first, second), _NEARBY)) < _BURNT
    if difference.max(where=unburnt, initial=0) > tolerance:
        return False
    return _worst_place(first, second) <= min(tolerance, _most_leeway(first))


def _most_leeway(pixels: np.ndarray) -> float:
    """Less for a picture of the night or of fog, where the rough tolerance would be all the contrast that it has."""
    return min(max(2 * float(pixels.std()), _CLEAN_TOLERANCE), _ROUGH_TOLERANCE)


def _worst_place(first: np.ndarray, second: np.ndarray) -> int:
    """How far any pixel of either lies outside the range of the other's pixels around that place."""
    return int(max(_outside_range(first, second, _NEARBY).max(), _outside_range(second, first, _NEARBY).max()))


def _outside_range(pixels: np.ndarray, other: np.ndarray, window: np.ndarray) -> np.ndarray:
    above, below = cv2.subtract(pixels, cv2.dilate(other, window)), cv2.subtract(cv2.erode(other, window), pixels)
    return cv2.max(above, below)


def _undo_affine(first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The second picture laid over the first, which shows wherever the second does not reach."""
    points, moves = (field[4::8, 4::8].reshape(-1, 2) for field in (_GRID, flow))
    matrix, _ = cv2.estimateAffine2D(points, points + moves, ransacReprojThreshold=0.7, maxIters=50)
    if matrix is None:
        return second
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return cv2.warpAffine(second, matrix, (SIDE, SIDE), first.copy(), flags, cv2.BORDER_TRANSPARENT)


def _matched_share(first: np.ndarray, second: np.ndarray) -> float:
    """Of the cells with detail in both pictures, those in which it is the same. Plain pictures match."""
    energy, other_energy = _cells(first * first), _cells(second * second)
    textured = np.minimum(energy, other_energy) > _TEXTURE
    matched = textured & (_cells(first * second) > _CELL_MATCH * np.sqrt(energy * other_energy))
    return np.count_nonzero(matched) / count if (count := np.count_nonzero(textured)) else 1.0


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second) / np.sqrt(np.vdot(first, first) * np.vdot(second, second) + 1))


def _detail(pixels: np.ndarray) -> np.ndarray:
    grey = _grey(pixels).astype(np.float32)
    return grey - cv2.blur(grey, (5, 5))


def _cells(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def _is_grey(pixels: np.ndarray) -> bool:
    return bool((pixels[..., 0] == pixels[..., 2]).all())


@cache
def _optical_flow() -> cv2.DISOpticalFlow:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(0)
    flow.setPatchSize(12)
    flow.setPatchStride(6)
    return flow
