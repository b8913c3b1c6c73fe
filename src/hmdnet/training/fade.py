"""Sparsity by schedule: the channels that will be cut fade to exactly zero while the others take over.

The paper's L1 penalty needs tens of thousands of steps and a tuned lambda. A schedule arrives on any dataset.
"""

import torch
from torch import nn

_FADED_AT = 0.7  # of the sparse phase; the rest lets the batch norms' statistics settle


class Fade:
    def __init__(self, model: nn.Module, keep: dict[str, list[bool]], device: torch.device) -> None:
        """`keep` marks the channels that stay, for each batch norm by name."""
        self._keep = {norm: torch.tensor(mask, device=device) for norm, mask in keep.items()}
        self._start = {
            norm: [weight.detach().to(device, copy=True) for weight in model.get_submodule(norm).parameters()]
            for norm in keep
        }

    @torch.no_grad()
    def apply(self, model: nn.Module, progress: float) -> None:
        # Cubic, because the next layer makes up for a weaker channel easily, and for a vanishing one only slowly.
        share = max(0.0, 1 - progress / _FADED_AT) ** 3
        for norm, keep in self._keep.items():
            for weight, start in zip(model.get_submodule(norm).parameters(), self._start[norm], strict=True):
                torch.where(keep, weight, start * share, out=weight)
