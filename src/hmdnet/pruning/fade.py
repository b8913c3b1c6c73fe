"""Sparsity by schedule: the channels that will be cut fade to exactly zero while the others take over.

The paper's L1 penalty needs tens of thousands of steps and a tuned lambda. A schedule arrives on any dataset.
"""

import torch
from torch import Tensor, nn

from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.importance import norm_of

_FADED_AT = 0.7  # of the sparse phase; the rest lets the batch norms' statistics settle


class Fade:
    def __init__(self, model: nn.Module, graph: ChannelGraph, keep: dict[str, Tensor]) -> None:
        self._units = {unit: keep[group] for group, units in graph.prunable.items() for unit in units}
        self._start = {
            unit: [weight.detach().clone() for weight in norm_of(model, unit).parameters()] for unit in self._units
        }

    @torch.no_grad()
    def apply(self, model: nn.Module, progress: float) -> None:
        # Cubic, because the next layer makes up for a weaker channel easily, and for a vanishing one only slowly.
        share = max(0.0, 1 - progress / _FADED_AT) ** 3
        for unit, keep in self._units.items():
            for weight, start in zip(norm_of(model, unit).parameters(), self._start[unit], strict=True):
                faded = start.to(weight.device, non_blocking=True) * share
                weight.copy_(torch.where(keep.to(weight.device, non_blocking=True), weight, faded))
