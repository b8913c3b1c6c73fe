"""How much each channel matters, relative to the others in its group."""

import torch
from torch import Tensor, nn

from hmdnet.models.blocks import ConvUnit
from hmdnet.pruning.graph import ChannelGraph


def norm_of(model: nn.Module, unit: str) -> nn.BatchNorm2d:
    module = model.get_submodule(unit)
    assert isinstance(module, ConvUnit)
    return module.norm


def by_gamma(model: nn.Module, graph: ChannelGraph) -> dict[str, Tensor]:
    """The size of gamma in each group's last batch norm, which undoes the scale of any before it."""
    return {group: norm_of(model, units[-1]).weight.detach().abs() for group, units in graph.prunable.items()}


def keep_masks(importance: dict[str, Tensor], widths: dict[str, int]) -> dict[str, Tensor]:
    """For each group, True at its `widths` most important channels."""
    masks = {}
    for group, values in importance.items():
        masks[group] = torch.zeros(len(values), dtype=torch.bool)
        masks[group][values.argsort(descending=True, stable=True)[: widths[group]]] = True
    return masks
