"""The papers' sparsity, an L1 penalty on every batch norm's gamma (HMD-Net, equation 7), and how it is watched."""

import torch
from torch import Tensor, nn

from hmdnet.models.blocks import batch_norms
from hmdnet.training.gamma_bins import GAMMA_BIN_WIDTH, GAMMA_BINS


def penalise_gammas(model: nn.Module, strength: float) -> None:
    """Add the penalty's gradient. Call it once gradients are unscaled and clipped, as both would change lambda."""
    for gamma in _gammas(model):
        assert gamma.grad is not None
        gamma.grad.add_(gamma.detach().sign(), alpha=strength)


def count_gammas(model: nn.Module) -> list[int]:
    """A histogram of their sizes, as in the paper's figure 4."""
    bins = (torch.cat(_gammas(model)).detach().abs() / GAMMA_BIN_WIDTH).clamp(max=GAMMA_BINS - 1).long()
    return bins.bincount(minlength=GAMMA_BINS).tolist()


def _gammas(model: nn.Module) -> list[Tensor]:
    return [norm.weight for norm in batch_norms(model)]
