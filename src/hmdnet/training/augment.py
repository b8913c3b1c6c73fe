"""Augmentation of whole batches, on whichever device holds them.

Four pictures are laid out as a 2x2 sheet, and each is replaced by a zoomed, stretched and turned window on that sheet,
centred on a random point of its own. One resampling thus gives mosaic, shape, scale, aspect, angle and mirroring.
A batch must therefore be a multiple of four.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from hmdnet.models.head import STRIDES
from hmdnet.training.batches import Batch

_MIN_VISIBLE_SHARE = 0.3
_MIN_SIDE = 2.0  # pixels


@dataclass(frozen=True)
class Augmentation:
    """Each factor `f` is drawn between 1/f and f, so 1 switches it off."""

    mosaic: bool = False
    mirror: bool = False
    scale: float = 1.0
    aspect: float = 1.0
    saturation: float = 1.0
    exposure: float = 1.0
    hue: float = 0.0  # the largest turn, as a share of the colour wheel
    angle: float = 0.0  # the largest tilt, in degrees
    shape: int = 0  # by how many pixels a batch's long side may differ from the input's


def augment(batch: Batch, settings: Augmentation, random: torch.Generator) -> Batch:
    moved = _move(batch, settings, random)
    return replace(moved, pictures=_recolour(moved.pictures, settings, random))


def _move(batch: Batch, settings: Augmentation, random: torch.Generator) -> Batch:
    count, _, height, width = batch.pictures.shape
    device = batch.pictures.device
    side = 2 if settings.mosaic else 1
    tiles = side * side

    # Positions and lengths are in pictures, so a sheet spans 0..side.
    position = torch.arange(count) % tiles
    corner = torch.stack([position % side, position // side], 1).float()
    stretch = _factors(settings.aspect, count, random).sqrt()
    span = _factors(settings.scale, count, random)[:, None] * torch.stack([stretch, 1 / stretch], 1)
    centre = corner + torch.rand(count, 2, generator=random)
    centre = centre.clamp(torch.minimum(span / 2, side - span / 2), torch.maximum(span / 2, side - span / 2))
    if settings.mirror:
        span[:, 0] *= _uniform(count, random).sign()

    # From a place in a window, -0.5..0.5 both ways, to its offset on the sheet. Only in pixels is a turn no shear.
    source_wh = torch.tensor([width, height])
    to_sheet = span[:, :, None] * _turns(settings.angle, count, random) * source_wh / source_wh[:, None]
    new_width, new_height = _shape(settings.shape, width, height, random)
    corner, centre, to_sheet, to_window, source_wh, size = (
        tensor.to(device, non_blocking=True)
        for tensor in (corner, centre, to_sheet, to_sheet.inverse(), source_wh, torch.tensor([new_width, new_height]))
    )

    def along(axis: int, length: int) -> Tensor:
        places = (torch.arange(length, device=device) + 0.5) / length - 0.5
        return to_sheet[:, None, :, axis] * places[:, None] * (2 / side)

    grid = (along(0, new_width) + centre[:, None] * (2 / side) - 1)[:, None] + along(1, new_height)[:, :, None]
    sheets = batch.pictures.reshape(-1, side, side, 3, height, width).permute(0, 3, 1, 4, 2, 5)
    sheets = sheets.reshape(-1, 3, side * height, side * width)
    windows = functional.grid_sample(sheets, grid.reshape(len(sheets), -1, new_width, 2), align_corners=False)
    pictures = windows.unflatten(2, (tiles, new_height)).permute(0, 2, 3, 4, 1).flatten(0, 1)

    # Each box may show in every window on its sheet. It turns as the ellipse inside it would: a box round its turned
    # corners would be too large for nearly any object.
    window = (batch.picture_ids // tiles * tiles)[:, None] + torch.arange(tiles, device=device)
    low, high = (batch.xyxy.view(-1, 2, 1, 2) / source_wh).unbind(1)
    offset = (low + high) / 2 + corner[batch.picture_ids, None] - centre[window]
    middle = (to_window[window] * offset[:, :, None]).sum(3) + 0.5
    half = (to_window[window] * (high - low)[:, :, None] / 2).norm(dim=3)
    whole = torch.stack([middle - half, middle + half], 2) * size
    cut = whole.clamp(min=0).minimum(size)
    cut_wh, whole_wh = cut.diff(dim=2)[:, :, 0], whole.diff(dim=2)[:, :, 0]
    visible = (cut_wh >= _MIN_SIDE).all(2) & (cut_wh.prod(2) >= _MIN_VISIBLE_SHARE * whole_wh.prod(2))
    return Batch(
        pictures.permute(0, 3, 1, 2),
        cut.reshape(-1, 4),
        batch.class_ids.repeat_interleave(tiles),
        window.flatten(),
        (visible & batch.visible[:, None]).flatten(),
        ((cut_wh > 0).all(2) & batch.ignored[:, None]).flatten(),
    )


def _turns(largest_degrees: float, count: int, random: torch.Generator) -> Tensor:
    angle = _uniform(count, random) * math.radians(largest_degrees)
    return torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(count, 2, 2)


def _shape(largest_change: int, width: int, height: int, random: torch.Generator) -> tuple[int, int]:
    """The obstacle paper's random shape: with a change of 96, an input of 416 becomes one of 320, 352, ... 512."""
    step = STRIDES[-1]
    steps = largest_change // step
    zoom = 1 + step * int(torch.randint(-steps, steps + 1, (), generator=random)) / max(width, height)
    return step * max(1, round(width * zoom / step)), step * max(1, round(height * zoom / step))


def _recolour(pictures: Tensor, settings: Augmentation, random: torch.Generator) -> Tensor:
    """Hue, saturation and exposure as one 3x3 matrix a picture: turn about the grey axis, move off it, scale."""
    count = len(pictures)
    angle = (_uniform(count, random) * settings.hue * 2 * math.pi).view(-1, 1, 1)
    saturation = _factors(settings.saturation, count, random).view(-1, 1, 1)
    exposure = _factors(settings.exposure, count, random).view(-1, 1, 1)
    grey = torch.full((3, 3), 1 / 3)
    quarter_turn = torch.tensor([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)
    matrix = exposure * (grey + saturation * (angle.cos() * (torch.eye(3) - grey) + angle.sin() * quarter_turn))

    pixels = pictures.permute(0, 2, 3, 1)
    mixed = pixels.reshape(count, -1, 3) @ matrix.to(pictures.device, non_blocking=True)
    return mixed.clamp_(0, 1).view(pixels.shape).permute(0, 3, 1, 2)


def _uniform(count: int, random: torch.Generator) -> Tensor:
    return torch.rand(count, generator=random) * 2 - 1


def _factors(largest: float, count: int, random: torch.Generator) -> Tensor:
    return (_uniform(count, random) * math.log(largest)).exp()
