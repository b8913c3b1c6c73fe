"""The blocks that the networks are made of."""

import torch
from torch import Tensor, nn


class ConvUnit(nn.Module):
    """Convolution, batch norm and activation: the unit whose channels are pruned."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        activation: nn.Module,
        kernel: int = 1,
        stride: int = 1,
        depthwise: bool = False,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, kernel // 2, groups=inputs if depthwise else 1, bias=False
        )
        self.norm = nn.BatchNorm2d(outputs)
        self.activation = activation

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(features)))


def cbl(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> ConvUnit:
    """The paper's CBL: convolution, batch norm, leaky ReLU."""
    return ConvUnit(inputs, outputs, nn.LeakyReLU(0.1, inplace=True), kernel, stride)


class InvertedBottleneck(nn.Sequential):
    """MobileNetV2's block: widen, filter each channel alone, and narrow without an activation."""

    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int = 6) -> None:
        super().__init__()
        hidden = inputs * expansion
        if expansion > 1:
            self.expand = ConvUnit(inputs, hidden, nn.ReLU6(inplace=True))
        self.depthwise = ConvUnit(hidden, hidden, nn.ReLU6(inplace=True), 3, stride, depthwise=True)
        self.project = ConvUnit(hidden, outputs, nn.Identity())


class CrossStage(nn.Module):
    """A cross-stage partial (CSP) block: half the channels pass a bottleneck, the other half go round it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.main = nn.Sequential(cbl(inputs, half), cbl(half, half), cbl(half, half, 3))
        self.bypass = cbl(inputs, half)
        self.merge = cbl(2 * half, outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.merge(torch.cat([self.main(features), self.bypass(features)], 1))
