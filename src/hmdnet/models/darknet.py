"""YOLOv5's backbone: CSP-Darknet, ending in spatial pyramid pooling."""

import torch
from torch import Tensor, nn

from hmdnet.models.blocks import Backbone, ConvUnit, CrossStage

_DEPTHS = (1, 2, 3, 1)  # of the sizes n and s


class PyramidPool(nn.Module):
    """Maxima over 5, 9 and 13 cells, as one 5x5 pooling applied three times."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = ConvUnit(width, width // 2, nn.SiLU)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.merge = ConvUnit(2 * width, width, nn.SiLU)

    def forward(self, features: Tensor) -> Tensor:
        pyramid = [self.narrow(features)]
        for _ in range(3):
            pyramid.append(self.pool(pyramid[-1]))
        return self.merge(torch.cat(pyramid, 1))


def darknet(stem_width: int) -> Backbone:
    """Each stage halves the map and doubles the width."""
    stem, width = ConvUnit(3, stem_width, nn.SiLU, 6, 2), stem_width
    stages: list[nn.Module] = []
    for depth in _DEPTHS:
        down, width = ConvUnit(width, 2 * width, nn.SiLU, 3, 2), 2 * width
        stages.append(nn.Sequential(down, CrossStage(width, width, nn.SiLU, depth, residual=True)))
    return Backbone(stem, [*stages, PyramidPool(width)], {1: width // 4, 2: width // 2, 4: width})
