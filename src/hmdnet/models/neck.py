"""The neck that every network has, between its backbone and its heads."""

import torch
from torch import Tensor, nn

from hmdnet.models.blocks import Activation, ConvUnit, CrossStage


class Neck(nn.Module):
    """FPN carries meaning down to the fine map; PAN carries position back up to the coarse one."""

    def __init__(self, inputs: tuple[int, ...], widths: tuple[int, int, int], activation: Activation) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.upsample = nn.Upsample(scale_factor=2)
        self.lateral32 = ConvUnit(inputs[2], middle, activation)
        self.fpn16 = CrossStage(middle + inputs[1], middle, activation)
        self.lateral16 = ConvUnit(middle, fine, activation)
        self.fpn8 = CrossStage(fine + inputs[0], fine, activation)
        self.down8 = ConvUnit(fine, fine, activation, 3, 2)
        self.pan16 = CrossStage(2 * fine, middle, activation)
        self.down16 = ConvUnit(middle, middle, activation, 3, 2)
        self.pan32 = CrossStage(2 * middle, coarse, activation)

    def forward(self, taps: list[Tensor]) -> list[Tensor]:
        lateral32 = self.lateral32(taps[2])
        lateral16 = self.lateral16(self.fpn16(torch.cat([self.upsample(lateral32), taps[1]], 1)))
        out8 = self.fpn8(torch.cat([self.upsample(lateral16), taps[0]], 1))
        out16 = self.pan16(torch.cat([self.down8(out8), lateral16], 1))
        out32 = self.pan32(torch.cat([self.down16(out16), lateral32], 1))
        return [out8, out16, out32]
