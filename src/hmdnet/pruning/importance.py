"""How much each channel matters."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from hmdnet.models.blocks import ConvUnit
from hmdnet.pruning.graph import ChannelGraph

Importance = dict[str, Tensor]  # for each group, one value a channel


def norm_of(model: nn.Module, unit: str) -> nn.BatchNorm2d:
    module = model.get_submodule(unit)
    assert isinstance(module, ConvUnit)
    return module.norm


def by_gamma(graph: ChannelGraph, model: nn.Module) -> Importance:
    """The papers' measure. A channel that several layers add to is silent only if all of them are."""
    return {
        group: torch.stack([norm_of(model, unit).weight.detach().abs() for unit in units]).amax(0)
        for group, units in graph.outlets.items()
    }


def by_loss_change(graph: ChannelGraph, backward_passes: Iterable[nn.Module]) -> Importance:
    """To first order, how far the loss would move if a channel's gamma and beta were zero, squared and summed.

    Each item is the model holding one batch's gradients. Gamma alone would miss how strongly the next layer listens.
    """
    importance = {group: torch.zeros(graph.widths[group]) for group in graph.prunable}
    for model in backward_passes:
        for group, units in graph.outlets.items():
            weights = (weight for unit in units for weight in norm_of(model, unit).parameters())
            terms = [weight.detach() * weight.grad for weight in weights if weight.grad is not None]
            importance[group] += torch.stack(terms).sum(0).square().cpu()
    return importance


def keep_masks(importance: Importance, widths: dict[str, int]) -> dict[str, Tensor]:
    """For each group, True at its `widths` most important channels."""
    masks = {}
    for group, values in importance.items():
        masks[group] = torch.zeros(len(values), dtype=torch.bool)
        masks[group][values.argsort(descending=True, stable=True)[: widths[group]]] = True
    return masks


def masks_by_norm(graph: ChannelGraph, keep: dict[str, Tensor]) -> dict[str, list[bool]]:
    """Each group's mask under the name of every batch norm in it, which is how training takes them."""
    return {f"{unit}.norm": keep[group].tolist() for group, units in graph.prunable.items() for unit in units}
