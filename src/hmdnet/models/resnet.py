"""ResNet-50 (He et al., 2015, table 1), with the stride in each block's 3x3 layer."""

from torch import Tensor, nn

from hmdnet.models.blocks import Backbone, ConvUnit, relu

_STEM_WIDTH = 64
_STAGES = ((256, 3, 1), (512, 4, 2), (1024, 6, 2), (2048, 3, 2))  # width, number of blocks and stride


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        hidden = outputs // 4
        self.narrow = ConvUnit(inputs, hidden, relu)
        self.filter = ConvUnit(hidden, hidden, relu, 3, stride)
        self.widen = ConvUnit(hidden, outputs, nn.Identity)
        self.shortcut = ConvUnit(inputs, outputs, nn.Identity, 1, stride) if inputs != outputs else None
        self.activation = relu()

    def forward(self, features: Tensor) -> Tensor:
        change = self.widen(self.filter(self.narrow(features)))
        return self.activation(change + (self.shortcut(features) if self.shortcut else features))


def resnet50() -> Backbone:
    stem, inputs = ConvUnit(3, _STEM_WIDTH, relu, 7, 2), _STEM_WIDTH
    stages: list[nn.Module] = [nn.MaxPool2d(3, 2, 1)]
    for width, depth, stride in _STAGES:
        first = ResidualBlock(inputs, width, stride)
        stages.append(nn.Sequential(first, *(ResidualBlock(width, width) for _ in range(depth - 1))))
        inputs = width
    return Backbone(stem, stages, {2: 512, 3: 1024, 4: 2048})
