"""Copy-paste: markers from all over a batch are set into its pictures, small, as a distant camera sees them."""

import numpy as np
import torch
from torch import Tensor

from hmdnet.training.augmentation import Augmentation, distortions
from hmdnet.training.batches import Boxes, send
from hmdnet.training.sources import Sources
from hmdnet.training.views import Atlas, Views

_PATCH = 64  # pixels
_SIDES = (13, 48)  # the longer side of a pasted marker, in pixels
_SURROUNDINGS = (0.03, 1.5)  # that come along on each side, in the marker's own size
_FEATHER = 2.0  # pixels
_DECOY_SHARE = 0.4  # of patches, which are cut from anywhere, or the seam alone would give a marker away
_MOST_COVERED = 0.15  # of a box that is already there


def paste(
    pictures: Tensor, boxes: Boxes, sources: Sources, atlas: Atlas, settings: Augmentation, random: np.random.Generator
) -> Boxes:
    """Changes the pictures, and returns all their boxes. A patch that would hide a box is left out."""
    count, _, height, width = pictures.shape
    markers = sources.boxes.where(~sources.boxes.ignored)
    if not len(markers.xyxy) or min(width, height) < _PATCH:
        return boxes
    for _ in range(round(settings.paste / (1 - _DECOY_SHARE))):
        chosen = markers.where(random.integers(len(markers.xyxy), size=count))
        diamond = random.random(count) < settings.diamonds
        views, half_wh = _patches(sources, chosen, diamond, settings, random)
        left, top = (int(random.integers(side - _PATCH + 1)) for side in (width, height))
        middle = np.array([left, top]) + _PATCH / 2
        free = ~_covers(boxes, middle - half_wh - _FEATHER, middle + half_wh + _FEATHER)

        opacity = _opacity(half_wh, diamond, pictures.device) * send(free, pictures.device)[:, None, None]
        pictures[:, :, top : top + _PATCH, left : left + _PATCH].lerp_(atlas.pixels(views), opacity[:, None])
        new = views.boxes(sources, (left, top), half_wh)
        boxes = Boxes.joined([boxes, new.where(free[new.picture_ids])])
    return boxes


def _patches(
    sources: Sources, chosen: Boxes, diamond: np.ndarray, settings: Augmentation, random: np.random.Generator
) -> tuple[Views, np.ndarray]:
    """A view of each chosen marker, or a decoy, and half the size of the part of it to paste."""
    count = len(chosen.xyxy)
    low, high = np.hsplit(chosen.xyxy, 2)
    shapes = distortions(settings, count, random)
    size_wh = np.einsum("nij,nj->ni", np.abs(np.linalg.inv(shapes)), high - low)
    steps = (size_wh.max(1) / _between(*_SIDES, random.random(count))).clip(1 / settings.scale)
    margins = _between(*_SURROUNDINGS, random.random((count, 2))) * ~diamond[:, None]
    half_wh = (size_wh / steps[:, None] * (0.5 + margins)).clip(max=_PATCH / 2 - _FEATHER)

    decoy = random.random(count) < _DECOY_SHARE
    picture_ids = np.where(decoy, random.integers(len(sources.pixels), size=count), chosen.picture_ids)
    anywhere = sources.fitted_wh[picture_ids] * random.uniform(0.2, 0.8, (count, 2))
    centres = np.where(decoy[:, None], anywhere, (low + high) / 2)
    return Views(picture_ids, centres, shapes * steps[:, None, None], (_PATCH, _PATCH)), half_wh


def _between(low: float, high: float, shares: np.ndarray) -> np.ndarray:
    return low * (high / low) ** shares


def _opacity(half_wh: np.ndarray, diamond: np.ndarray, device: torch.device) -> Tensor:
    """(N, PATCH, PATCH): a rectangle that fades out beyond its edge, or the diamond in it, with a sharp one."""
    distances = np.abs(np.arange(_PATCH) + (1 - _PATCH) / 2)
    across, down = send(((half_wh[..., None] - distances) / _FEATHER + 1).clip(0, 1), device).unbind(1)
    # Along each axis, how far inside the diamond's edge a pixel lies.
    depth = half_wh.prod(1) / np.linalg.norm(half_wh, axis=1)
    first, second = send((0.5 - distances / half_wh[..., None]) * depth[:, None, None], device).unbind(1)
    cut_out = (first[:, None] + second[:, :, None] + 0.5).clamp_(0, 1)
    return torch.where(send(diamond, device)[:, None, None], cut_out, across[:, None] * down[:, :, None])


def _covers(boxes: Boxes, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each picture, whether its rectangle hides much of one of its boxes."""
    own_low, own_high = np.hsplit(boxes.xyxy, 2)
    overlap = (np.minimum(own_high, high[boxes.picture_ids]) - np.maximum(own_low, low[boxes.picture_ids])).clip(0)
    hidden = overlap.prod(1) > _MOST_COVERED * (own_high - own_low).prod(1)
    return np.isin(np.arange(len(low)), boxes.picture_ids[hidden])
