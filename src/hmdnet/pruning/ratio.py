"""The papers' pruning: one threshold for the whole network, which a given share of all channels falls below."""

import math

import torch

from hmdnet.pruning.graph import LEAST_WIDTH, ChannelGraph
from hmdnet.pruning.importance import Importance

REGULAR_MULTIPLE = 8


def widths_at_ratio(graph: ChannelGraph, importance: Importance, ratio: float, regular: bool) -> dict[str, int]:
    """No layer is emptied. `regular` rounds each width up to a multiple of 8, and so cuts less than the ratio."""
    values = torch.cat(list(importance.values()))
    # By rank, since many channels may be at exactly zero.
    stays = values.argsort(stable=True).argsort() >= round(ratio * len(values))
    multiple, widths = REGULAR_MULTIPLE if regular else 1, {}
    for group, own in zip(importance, stays.split([len(part) for part in importance.values()]), strict=True):
        width = max(int(own.sum()) + (group in graph.padded), LEAST_WIDTH)  # with room for a carrier
        widths[group] = min(math.ceil(width / multiple) * multiple, graph.widths[group])
    return widths
