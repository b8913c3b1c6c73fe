"""Zoomed, stretched and turned views of a batch's pictures: the one resampling behind every change of geometry.

Where to look and what becomes of the boxes is worked out on the host. The device only gets pixels to fetch, and so
never has to be waited for.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hmdnet.runtime.letterbox import PADDING_GREY
from hmdnet.training.batches import Boxes, send
from hmdnet.training.sources import Sources

_LEVELS = 4
_COUNTED_SHARE, _IGNORED_SHARE = 0.4, 0.15  # of a box that must show; a smaller scrap is background
_SMALLEST_SIDE, _SPECK_SIDE = 2.0, 8.0  # pixels


@dataclass(frozen=True)
class Views:
    """One for each picture to be made."""

    picture_ids: np.ndarray  # (N,) among the sources
    centres: np.ndarray  # (N, 2) in the source's pixels
    to_source: np.ndarray  # (N, 2, 2): from an offset in the view to one in the source
    size_wh: tuple[int, int]

    def boxes(self, sources: Sources, corner: tuple[int, int], half_wh: np.ndarray | None = None) -> Boxes:
        """What shows within `half_wh` of each view's middle, with the view's top left at `corner`."""
        half_size = np.divide(self.size_wh, 2)
        view_ids, box_ids = np.nonzero(self.picture_ids[:, None] == sources.boxes.picture_ids)
        own, to_view = sources.boxes.where(box_ids), np.linalg.inv(self.to_source)[view_ids]
        low, high = own.xyxy[:, :2], own.xyxy[:, 2:]
        middle = np.einsum("tij,tj->ti", to_view, (low + high) / 2 - self.centres[view_ids])
        # A box turns as the ellipse inside it would. One round its turned corners would be too large for most objects.
        half = np.linalg.norm(to_view * (high - low)[:, None] / 2, axis=2)
        limit = half_size if half_wh is None else half_wh[view_ids]
        low, high = (middle - half).clip(-limit, limit), (middle + half).clip(-limit, limit)

        share = (high - low).prod(1) / (4 * half.prod(1))
        # A model that is made to find what shrinking has turned into a speck learns to raise false alarms.
        speck = 4 * half.prod(1) < np.minimum(_SPECK_SIDE**2, (own.xyxy[:, 2:] - own.xyxy[:, :2]).prod(1) / 3)
        counted = (share >= _COUNTED_SHARE) & (high - low >= _SMALLEST_SIDE).all(1) & ~speck & ~own.ignored
        shown = Boxes(np.hstack([low, high]) + np.tile(half_size + corner, 2), own.class_ids, view_ids, ~counted)
        return shown.where(share > np.where(own.ignored, 0, _IGNORED_SHARE))


class Atlas:
    """All sources in one tall picture, with ever smaller copies to the right of each, as resampling skips pixels."""

    def __init__(self, sources: Sources) -> None:
        self._fitted_wh = sources.fitted_wh
        step = 2 ** (_LEVELS - 1)
        width, self._height = (-(-sources.fitted_wh.max(0) // step) * step).tolist()
        pixels = sources.pixels[:, : self._height, :width]
        sheet = torch.empty((len(pixels), self._height, width + width // 2, 3), device=pixels.device)
        sheet[:, self._height // 2 :, width:] = 0  # the part that the copies leave partly free
        level, corners = sheet[:, :, :width].copy_(pixels), [(0, 0)]
        for number in range(_LEVELS - 1):
            top = self._height - (self._height >> number)
            corners.append((width, top))
            rows = level[:, ::2].lerp(level[:, 1::2], 0.5)
            level = sheet[:, top : top + rows.shape[1], width : width + rows.shape[2] // 2]
            for colour in range(3):  # with the colours innermost, a CPU would work in runs of three
                torch.lerp(rows[:, :, ::2, colour], rows[:, :, 1::2, colour], 0.5, out=level[..., colour])
        self._corners, self._sheet = np.array(corners), sheet.flatten(0, 1).permute(2, 0, 1)

    def pixels(self, views: Views) -> Tensor:
        """(N, 3, height, width), in 0..255, and grey outside the pictures."""
        device, (_, sheet_height, sheet_width) = self._sheet.device, self._sheet.shape
        steps = np.sqrt(np.abs(np.linalg.det(views.to_source)))
        levels = np.floor(np.log2(steps) + 0.3).clip(0, _LEVELS - 1).astype(int)
        to_grid = 2 / np.array([sheet_width, sheet_height])
        scales = to_grid / 2.0 ** levels[:, None]
        origins = (self._corners[levels] + views.picture_ids[:, None] * [0, self._height]) * to_grid - 1
        # Half a pixel in from the edges, so that nothing of a neighbour is mixed in.
        low, high = origins + to_grid / 2, origins + self._fitted_wh[views.picture_ids] * scales - to_grid / 2

        columns, rows = (np.arange(length) + (1 - length) / 2 for length in views.size_wh)
        across = (views.to_source[..., :1] * columns + views.centres[..., None]) * scales[..., None]
        down = views.to_source[..., 1:] * rows * scales[..., None] + origins[..., None]
        places = send(across, device)[:, :, None] + send(down, device)[..., None]
        low_, high_, reach = (send(array, device)[..., None, None] for array in (low, high, to_grid))
        inside = places.clamp(low_, high_)
        beyond = places.sub_(inside).abs_().div_(reach).amax(1, keepdim=True).clamp_(max=1)
        sheets = self._sheet.expand(len(places), -1, -1, -1)
        fetched = functional.grid_sample(sheets, inside.permute(0, 2, 3, 1), align_corners=False)
        return fetched.lerp_(fetched.new_full((), PADDING_GREY), beyond)
