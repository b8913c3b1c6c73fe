"""The anchor heads, and how their raw numbers become boxes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

STRIDES = (8, 16, 32)
ANCHORS_PER_LEVEL = 3
MAX_ANCHOR_RATIO = 4.0  # the most by which a box's side can exceed its anchor's


class Priors(NamedTuple):
    """For each of the C cells of all levels, in input pixels."""

    origins_xy: Tensor  # (2, C): its top left corner
    strides: Tensor  # (C,)
    anchors_wh: Tensor  # (anchors, 2, C)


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
        # With the cells last, every operation works on long runs of memory, which is three times as fast on a CPU.
        flat = [raw.reshape(raw.shape[0], ANCHORS_PER_LEVEL, self.fields, -1) for raw in maps]
        xy, wh, scores = torch.cat(flat, 3).float().sigmoid().split([2, 2, self.fields - 4], 2)
        if self.class_count > 1:
            scores = (scores[:, :, :1] * scores[:, :, 1:]).transpose(2, 3)
        xyxy = torch.cat(decode_corners(xy, wh, *priors), 2).transpose(2, 3)
        return xyxy.reshape(xyxy.shape[0], -1, 4), scores.reshape(scores.shape[0], -1, self.class_count)

    def priors(self, input_wh: tuple[int, int]) -> Priors:
        device = self.anchors_wh.device
        origins, strides, anchors = [], [], []
        for stride, anchors_wh in zip(STRIDES, self.anchors_wh, strict=True):
            columns, rows = input_wh[0] // stride, input_wh[1] // stride
            cells = torch.cartesian_prod(torch.arange(rows, device=device), torch.arange(columns, device=device))
            origins.append(cells.flip(1).T * float(stride))
            strides.append(torch.full_like(origins[-1][0], stride))
            anchors.append(anchors_wh[..., None].expand(-1, -1, rows * columns))
        return Priors(torch.cat(origins, -1), torch.cat(strides), torch.cat(anchors, -1))


def decode_corners(
    xy: Tensor, wh: Tensor, origins_xy: Tensor, stride: Tensor | int, anchors_wh: Tensor
) -> tuple[Tensor, Tensor]:
    """From sigmoids to a box's top left and bottom right. A centre may lie up to half a cell outside its own."""
    centre = xy * (2 * stride) + (origins_xy - 0.5 * stride)
    half = wh * wh * (anchors_wh * (MAX_ANCHOR_RATIO / 2))
    return centre - half, centre + half
