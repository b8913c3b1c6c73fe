"""Augmentation of whole batches, on whichever device holds them."""

from itertools import pairwise, product

import numpy as np
import torch

from hmdnet.models.head import STRIDES
from hmdnet.training.augmentation import Augmentation, distortions, factors
from hmdnet.training.batches import Batch, Boxes
from hmdnet.training.lighting import relight
from hmdnet.training.pasting import paste
from hmdnet.training.sources import Sources
from hmdnet.training.views import Atlas, Views

_AIMED_SHARE = 0.6  # of views, which are placed so as to hold a marker whole
_UNCUT_SHARE = 0.3  # of mosaics, along each axis: a marker as large as the picture needs room
_NARROWEST_TILE = 0.25  # of the picture


def augment(sources: Sources, settings: Augmentation, random: np.random.Generator) -> Batch:
    count, input_height, input_width, _ = sources.pixels.shape
    width, height, zoom = _shape(settings, input_width, input_height, random)
    atlas, pictures = Atlas(sources), torch.empty((count, 3, height, width), device=sources.pixels.device)

    parts = []
    tiles = product(*(pairwise(_cuts(length, settings.mosaic, random)) for length in (width, height)))
    for number, ((left, right), (top, bottom)) in enumerate(tiles):
        picture_ids = random.permutation(count) if number else np.arange(count)
        views = _views(sources, picture_ids, (right - left, bottom - top), zoom, settings, random)
        pictures[:, :, top:bottom, left:right] = atlas.pixels(views)
        parts.append(views.boxes(sources, (left, top)))
    boxes = paste(pictures, Boxes.joined(parts), sources, atlas, settings, random)

    pictures = relight(pictures.mul_(1 / 255), settings, random)
    return Batch.of(pictures.contiguous(memory_format=torch.channels_last), boxes)


def _shape(settings: Augmentation, width: int, height: int, random: np.random.Generator) -> tuple[int, int, float]:
    """The obstacle paper's random shape: with a change of 96, an input of 416 becomes one of 320, 352, ... 512.

    Returns the width, the height and the zoom. A window that changes its size shows more or less, without a zoom.
    """
    step = STRIDES[-1]
    is_window = settings.window is not None and settings.window < max(width, height)
    if settings.window:
        width, height = min(width, settings.window), min(height, settings.window)
    steps = settings.shape // step
    zoom = max(step, max(width, height) + step * int(random.integers(-steps, steps + 1))) / max(width, height)
    width, height = (step * max(1, round(side * zoom / step)) for side in (width, height))
    return width, height, 1 if is_window else zoom


def _cuts(length: int, mosaic: bool, random: np.random.Generator) -> list[int]:
    if not mosaic or random.random() < _UNCUT_SHARE:
        return [0, length]
    return [0, round(length * random.uniform(_NARROWEST_TILE, 1 - _NARROWEST_TILE)), length]


def _views(
    sources: Sources,
    picture_ids: np.ndarray,
    size_wh: tuple[int, int],
    zoom: float,
    settings: Augmentation,
    random: np.random.Generator,
) -> Views:
    count, fitted_wh = len(picture_ids), sources.fitted_wh[picture_ids]
    to_source = distortions(settings, count, random) * (factors(settings.scale, count, random) / zoom)[:, None, None]
    # Only as far as the picture still fills the view one way, since padding teaches nothing.
    room = (fitted_wh / (np.abs(to_source) @ size_wh)).max(1).clip(1, settings.shrink)
    to_source *= (room ** random.random(count))[:, None, None]

    half_span = np.abs(to_source) @ size_wh / 2
    centres = fitted_wh * random.random((count, 2))
    markers = sources.boxes.where(~sources.boxes.ignored)
    if len(markers.xyxy):
        lots = (picture_ids[:, None] == markers.picture_ids) * random.random((count, len(markers.xyxy)))
        low, high = np.hsplit(markers.xyxy[lots.argmax(1)], 2)
        aimed = (low + high) / 2 + (half_span - (high - low) / 2).clip(0) * random.uniform(-1, 1, (count, 2))
        centres = np.where((lots.any(1) & (random.random(count) < _AIMED_SHARE))[:, None], aimed, centres)
    ends = half_span, fitted_wh - half_span
    return Views(picture_ids, centres.clip(np.minimum(*ends), np.maximum(*ends)), to_source, size_wh)
