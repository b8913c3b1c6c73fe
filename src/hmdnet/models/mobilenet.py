"""MobileNetV2 (Sandler et al., 2018, table 2), whole or shortened as in HMD-Net."""

from torch import Tensor, nn

from hmdnet.models.blocks import Backbone, ConvUnit

_STEM_WIDTH, _LAST_WIDTH = 32, 1280
_PATCH = 4  # pixels
REPLACED_STAGES = 2  # by the patch front
# Each stage's expansion, width, number of blocks and stride.
_STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))


class InvertedBottleneck(nn.Module):
    """Widen, filter each channel alone, and narrow without an activation."""

    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.expand = ConvUnit(inputs, hidden, nn.ReLU6) if expansion > 1 else None
        self.depthwise = ConvUnit(hidden, hidden, nn.ReLU6, 3, stride, groups=hidden)
        self.project = ConvUnit(hidden, outputs, nn.Identity)
        self.residual = inputs == outputs and stride == 1

    def forward(self, features: Tensor) -> Tensor:
        projected = self.project(self.depthwise(self.expand(features) if self.expand else features))
        return features + projected if self.residual else projected


def mobilenet(shortened: bool) -> Backbone:
    """Shortened, it has only the first block of each stage, and no wide last layer."""
    stem, inputs = ConvUnit(3, _STEM_WIDTH, nn.ReLU6, 3, 2), _STEM_WIDTH
    stages: list[nn.Module] = []
    for expansion, width, depth, stride in _STAGES:
        first = InvertedBottleneck(inputs, width, stride, expansion)
        others = (InvertedBottleneck(width, width, 1, expansion) for _ in range(0 if shortened else depth - 1))
        stages.append(nn.Sequential(first, *others))
        inputs = width
    if shortened:
        return Backbone(stem, stages, {2: 32, 4: 96, 6: 320})
    return Backbone(stem, [*stages, ConvUnit(inputs, _LAST_WIDTH, nn.ReLU6)], {2: 32, 4: 96, 7: _LAST_WIDTH})


def patch_mobilenet() -> Backbone:
    """HMD-Net's backbone, which goes to stride 4 in one step. Its maps at stride 2 take half its time, even pruned."""
    stages = mobilenet(shortened=True).stages[REPLACED_STAGES:]
    expansion, width, _, _ = _STAGES[REPLACED_STAGES - 1]
    # The stem is linear, as every narrow layer of MobileNetV2 is: an activation would lose too much.
    stem = ConvUnit(3, _PATCH**2, nn.Identity, _PATCH, _PATCH)
    front = nn.Sequential(InvertedBottleneck(_PATCH**2, width, 1, expansion))
    return Backbone(stem, [front, *stages], {1: 32, 3: 96, 5: 320})
