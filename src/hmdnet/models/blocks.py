"""The blocks that several networks share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Activation = Callable[[], nn.Module]


def leaky_relu() -> nn.Module:
    return nn.LeakyReLU(0.1, inplace=True)


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def batch_norms(model: nn.Module) -> list[nn.BatchNorm2d]:
    return [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]


class ConvUnit(nn.Module):
    """Convolution, batch norm and activation: the papers' CBL, and the unit whose channels are pruned."""

    def __init__(
        self, inputs: int, outputs: int, activation: Activation, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> None:
        super().__init__()
        padding = (kernel - stride + 1) // 2
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.activation = activation()

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(features)))


class Bottleneck(nn.Module):
    def __init__(self, width: int, activation: Activation, residual: bool) -> None:
        super().__init__()
        self.mix = ConvUnit(width, width, activation)
        self.filter = ConvUnit(width, width, activation, 3)
        self.residual = residual

    def forward(self, features: Tensor) -> Tensor:
        filtered = self.filter(self.mix(features))
        return features + filtered if self.residual else filtered


class CrossStage(nn.Module):
    """A cross-stage partial (CSP) block: half the channels pass the bottlenecks, the other half go round them."""

    def __init__(
        self, inputs: int, outputs: int, activation: Activation, depth: int = 1, residual: bool = False
    ) -> None:
        super().__init__()
        half = outputs // 2
        bottlenecks = (Bottleneck(half, activation, residual) for _ in range(depth))
        self.main = nn.Sequential(ConvUnit(inputs, half, activation), *bottlenecks)
        self.bypass = ConvUnit(inputs, half, activation)
        self.merge = ConvUnit(2 * half, outputs, activation)

    def forward(self, features: Tensor) -> Tensor:
        return self.merge(torch.cat([self.main(features), self.bypass(features)], 1))


class Backbone(nn.Module):
    """A stem, and stages of which three are tapped."""

    def __init__(self, stem: nn.Module, stages: list[nn.Module], taps: dict[int, int]) -> None:
        """`taps` has the number and the width of the last stage at each of the strides 8, 16 and 32."""
        super().__init__()
        self.stem, self.stages, self.taps = stem, nn.ModuleList(stages), taps

    def forward(self, pictures: Tensor) -> list[Tensor]:
        outputs = [self.stem(pictures)]
        for stage in self.stages:
            outputs.append(stage(outputs[-1]))
        return [outputs[1 + number] for number in self.taps]
