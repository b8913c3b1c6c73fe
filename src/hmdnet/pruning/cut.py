"""Removing channels for real, with proof that the outputs stayed."""

import copy

import numpy as np
import torch
from torch import Tensor

from hmdnet.errors import HmdnetError
from hmdnet.models.hmdnet import HmdNet, to_input
from hmdnet.models.widths import resize
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.importance import keep_masks, norm_of

MAX_LOGIT_CHANGE = 5e-3  # float32 sums in another order stay far below this


def prune(model: HmdNet, widths: dict[str, int], pictures: np.ndarray) -> tuple[HmdNet, float]:
    """Cut the switched-off channels. Returns the new model and the largest change of a raw output on `pictures`."""
    graph = ChannelGraph.of(model)
    strength = {
        group: torch.stack([weight.detach().abs() for weight in norm_of(model, units[-1]).parameters()]).sum(0)
        for group, units in graph.prunable.items()
    }
    keep = keep_masks(strength, widths)
    pruned = cut(model, graph, keep)

    change = _largest_change(model, pruned, pictures)
    if not change <= MAX_LOGIT_CHANGE:
        live = {group: int(strength[group][~mask].count_nonzero()) for group, mask in keep.items()}
        raise HmdnetError(
            f"the cut would change the model's raw outputs by up to {change:.3g} (allowed: {MAX_LOGIT_CHANGE}). "
            f"{sum(live.values())} of the channels to remove are still switched on, most of them in "
            f"{max(live, key=live.__getitem__)}. Run `dvc repro`, so that sparse training follows the present plan."
        )
    return pruned, change


def cut(model: HmdNet, graph: ChannelGraph, keep: dict[str, Tensor]) -> HmdNet:
    """A copy of the model with only the channels that `keep` marks."""
    masks = {group: torch.ones(width, dtype=torch.bool) for group, width in graph.widths.items()} | keep
    tensors = model.state_dict()
    widths = {}
    for layer in graph.layers:
        inputs, outputs = torch.cat([masks[group] for group in layer.reads]), masks[layer.writes]
        for name, tensor in model.get_submodule(layer.name).state_dict(prefix=f"{layer.name}.").items():
            tensors[name] = tensor[outputs] if tensor.ndim else tensor
        conv = f"{layer.name}.conv" if layer.normalised else layer.name
        if not layer.depthwise:
            tensors[f"{conv}.weight"] = tensors[f"{conv}.weight"][:, inputs]
        widths[conv] = (int(inputs.sum()), int(outputs.sum()))

    pruned = copy.deepcopy(model)
    resize(pruned, widths)
    pruned.load_state_dict(tensors)
    return pruned.eval()


@torch.no_grad()
def _largest_change(before: HmdNet, after: HmdNet, pictures: np.ndarray) -> float:
    batch = to_input(torch.tensor(pictures))
    return float(torch.stack([(a - b).abs().max() for a, b in zip(before(batch), after(batch), strict=True)]).max())
