"""HMD-Net (Jia et al., 2022, section 3.1): a shortened MobileNetV2, a CSP neck and three anchor heads."""

import torch
from torch import Tensor, nn

from hmdnet.models.blocks import ConvUnit, CrossStage, InvertedBottleneck, cbl
from hmdnet.models.head import Head


class Backbone(nn.Module):
    """The first bottleneck of each of MobileNetV2's seven stages."""

    widths = (32, 96, 320)

    def __init__(self) -> None:
        super().__init__()
        self.stem = ConvUnit(3, 32, nn.ReLU6(inplace=True), 3, 2)
        self.blocks = nn.ModuleList(
            [
                InvertedBottleneck(32, 16, stride=1, expansion=1),
                InvertedBottleneck(16, 24, stride=2),
                InvertedBottleneck(24, 32, stride=2),
                InvertedBottleneck(32, 64, stride=2),
                InvertedBottleneck(64, 96, stride=1),
                InvertedBottleneck(96, 160, stride=2),
                InvertedBottleneck(160, 320, stride=1),
            ]
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """Features at strides 8, 16 and 32."""
        features = self.stem(pictures)
        taps = []
        for index, block in enumerate(self.blocks):
            features = block(features)
            if index in (2, 4, 6):
                taps.append(features)
        return taps


class Neck(nn.Module):
    """FPN carries meaning down to the fine map; PAN carries position back up to the coarse one."""

    widths = (32, 64, 96)

    def __init__(self, inputs: tuple[int, int, int]) -> None:
        super().__init__()
        fine, middle, coarse = self.widths
        self.upsample = nn.Upsample(scale_factor=2)
        self.lateral32 = cbl(inputs[2], middle)
        self.fpn16 = CrossStage(middle + inputs[1], middle)
        self.lateral16 = cbl(middle, fine)
        self.fpn8 = CrossStage(fine + inputs[0], fine)
        self.down8 = cbl(fine, fine, 3, 2)
        self.pan16 = CrossStage(2 * fine, middle)
        self.down16 = cbl(middle, middle, 3, 2)
        self.pan32 = CrossStage(2 * middle, coarse)

    def forward(self, taps: list[Tensor]) -> list[Tensor]:
        lateral32 = self.lateral32(taps[2])
        lateral16 = self.lateral16(self.fpn16(torch.cat([self.upsample(lateral32), taps[1]], 1)))
        out8 = self.fpn8(torch.cat([self.upsample(lateral16), taps[0]], 1))
        out16 = self.pan16(torch.cat([self.down8(out8), lateral16], 1))
        out32 = self.pan32(torch.cat([self.down16(out16), lateral32], 1))
        return [out8, out16, out32]


class HmdNet(nn.Module):
    def __init__(self, class_count: int, anchors_wh: Tensor) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.neck = Neck(Backbone.widths)
        self.head = Head(Neck.widths, class_count, anchors_wh)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """From (B, 3, H, W) BGR in 0..1 to the head's raw maps."""
        return self.head(self.neck(self.backbone(pictures)))


def to_input(pixels: Tensor) -> Tensor:
    """From (B, H, W, 3) uint8 to what a network takes. The result is channels-last in memory."""
    # TensorRT refuses Transpose on uint8, so Cast comes first.
    return pixels.float().permute(0, 3, 1, 2) * (1 / 255)
