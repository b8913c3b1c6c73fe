"""Anchors fitted to the data's boxes."""

import math

import numpy as np
import torch
from torch import Tensor

from hmdnet.data.store import Split
from hmdnet.models.head import ANCHORS_PER_LEVEL, STRIDES

_SMALLEST_SIDE = 2.0  # pixels
_ZOOMS = (0.7, 1.0, 1.4)  # stand for augmentation, and keep anchors apart where all boxes are alike
_ROUNDS, _MOST_BOXES = 30, 5000


def fit_anchors(split: Split, shrink: float = 1.0) -> Tensor:
    """(levels, anchors, 2) in input pixels, smallest first: k-means on log sizes, where distance is a ratio."""
    xyxy = np.concatenate([split.input_xyxy(index)[~labels.crowd] for index, labels in enumerate(split.labels)])
    sizes = (xyxy[:, 2:] - xyxy[:, :2]).clip(_SMALLEST_SIDE)
    sizes = sizes[:: math.ceil(len(sizes) / _MOST_BOXES)]
    points = np.log(np.concatenate([sizes * zoom / less for zoom in _ZOOMS for less in sorted({1, shrink})]))
    points = points[points.sum(axis=1).argsort(kind="stable")]

    count = len(STRIDES) * ANCHORS_PER_LEVEL
    centres = points[((np.arange(count) + 0.5) / count * len(points)).astype(int)]
    for _ in range(_ROUNDS):
        nearest = np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1)
        for cluster in np.unique(nearest):
            centres[cluster] = points[nearest == cluster].mean(axis=0)
    anchors = np.exp(centres[centres.sum(axis=1).argsort(kind="stable")]).round(1)
    return torch.tensor(anchors, dtype=torch.float32).view(len(STRIDES), ANCHORS_PER_LEVEL, 2)
