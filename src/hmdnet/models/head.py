"""The anchor heads, and how their raw numbers become boxes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

STRIDES = (8, 16, 32)
ANCHORS_PER_LEVEL = 3
MAX_ANCHOR_RATIO = 4.0  # the most by which a box's side can exceed its anchor's


class Priors(NamedTuple):
    """For each of a network's N predictions, (N, 2) in input pixels."""

    origins_xy: Tensor  # its cell's top left corner
    strides: Tensor
    anchors_wh: Tensor


class Head(nn.Module):
    """For each cell and anchor: x, y, width, height, confidence and, if there are several classes, one logit each."""

    anchors_wh: Tensor  # (levels, anchors, 2) in input pixels

    def __init__(self, inputs: tuple[int, ...], class_count: int, anchors_wh: Tensor) -> None:
        super().__init__()
        self.class_count = class_count
        self.fields = 5 + (class_count if class_count > 1 else 0)
        self.register_buffer("anchors_wh", anchors_wh.float(), persistent=False)
        self.levels = nn.ModuleList(
            self._predictor(width, stride) for width, stride in zip(inputs, STRIDES, strict=True)
        )

    def _predictor(self, inputs: int, stride: int) -> nn.Conv2d:
        conv = nn.Conv2d(inputs, ANCHORS_PER_LEVEL * self.fields, 1)
        assert conv.bias is not None
        # Start at the prior: nearly every cell is empty, and the classes are equally likely.
        bias = conv.bias.detach().view(ANCHORS_PER_LEVEL, self.fields).zero_()
        bias[:, 4] = torch.tensor(2e-5 * stride**2).logit()
        bias[:, 5:] = torch.tensor(1 / self.class_count).logit()
        return conv

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [level(feature) for level, feature in zip(self.levels, features, strict=True)]

    def by_cell(self, raw: Tensor) -> Tensor:
        """One level's raw map as (B, rows, columns, anchors, fields)."""
        return raw.permute(0, 2, 3, 1).unflatten(3, (ANCHORS_PER_LEVEL, self.fields))

    def decode(self, maps: list[Tensor], priors: Priors) -> tuple[Tensor, Tensor]:
        """Boxes (B, N, 4) as xyxy in input pixels, and scores (B, N, classes)."""
        flat = [raw.permute(0, 2, 3, 1).reshape(raw.shape[0], -1, self.fields) for raw in maps]
        values = torch.cat(flat, 1).float().sigmoid()
        scores = values[..., 4:5] * values[..., 5:] if self.class_count > 1 else values[..., 4:5]
        return decode_boxes(values[..., :4], *priors), scores

    def priors(self, input_wh: tuple[int, int]) -> Priors:
        device = self.anchors_wh.device
        origins, strides, anchors = [], [], []
        for stride, anchors_wh in zip(STRIDES, self.anchors_wh, strict=True):
            columns, rows = input_wh[0] // stride, input_wh[1] // stride
            cells = torch.cartesian_prod(torch.arange(rows, device=device), torch.arange(columns, device=device))
            origins.append(cells.flip(1).repeat_interleave(ANCHORS_PER_LEVEL, 0) * float(stride))
            strides.append(torch.full_like(origins[-1], stride))
            anchors.append(anchors_wh.repeat(rows * columns, 1))
        return Priors(torch.cat(origins), torch.cat(strides), torch.cat(anchors))


def decode_boxes(values: Tensor, origins_xy: Tensor, stride: Tensor | int, anchors_wh: Tensor) -> Tensor:
    """From (..., 4) sigmoids to xyxy. A centre may lie up to half a cell outside its own."""
    centre = values[..., :2] * (2 * stride) + (origins_xy - 0.5 * stride)
    half = values[..., 2:] * values[..., 2:] * (anchors_wh * (MAX_ANCHOR_RATIO / 2))
    return torch.cat([centre - half, centre + half], -1)
