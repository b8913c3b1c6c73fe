"""Removing channels for real, so that the outputs are those of the network with their gammas at zero."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hmdnet.models.network import Network
from hmdnet.models.widths import resize
from hmdnet.pruning.graph import PROBE_SIDE, ChannelGraph, Layer
from hmdnet.pruning.importance import by_gamma, keep_masks, norm_of


@dataclass(frozen=True)
class Selection:
    """What stays of each group. A group may be one wider than its live channels, to make room for a carrier."""

    live: dict[str, Tensor]
    widths: dict[str, int]


def select(model: Network, graph: ChannelGraph, widths: dict[str, int]) -> Selection:
    """The channels with the largest gammas, and a place for a carrier wherever a constant will need one."""
    gammas = by_gamma(graph, model)
    keep, counts = keep_masks(gammas, widths), dict(widths)
    for group in graph.padded & widths.keys():
        counts[group] -= any(norm_of(model, unit).bias[~keep[group]].any() for unit in graph.outlets[group])
    return Selection(keep_masks(gammas, counts), widths)


def silence(model: Network, graph: ChannelGraph, selection: Selection) -> Network:
    """A copy in which the other channels have a gamma of zero. They still put out a constant, from their beta."""
    silenced = copy.deepcopy(model).eval()
    for group, live in selection.live.items():
        for unit in graph.outlets[group]:
            norm_of(silenced, unit).weight.detach().mul_(live)
    return silenced


@torch.no_grad()
def cut(model: Network, graph: ChannelGraph, selection: Selection) -> Network:
    """A narrower copy, in which the next layer makes up for each constant that went.

    A 1x1 layer does so by a shift. Under a 3x3 layer's zero padding a constant acts differently along the border, so
    there one silent channel stays as a carrier for all the others.
    """
    model = silence(model, graph, selection)
    inputs = _inputs_at_one_pixel(model, graph)
    live = {group: torch.ones(width, dtype=torch.bool) for group, width in graph.widths.items()} | selection.live
    keep = live | _with_carriers(graph, selection, inputs)

    for layer in graph.layers:
        if not layer.depthwise:
            _carry_constants(model, layer, inputs[layer.name], live, keep)

    tensors, widths = model.state_dict(), {}
    for layer in graph.layers:
        read, written = torch.cat([keep[group] for group in layer.reads]), keep[layer.writes]
        for name, tensor in model.get_submodule(layer.name).state_dict(prefix=f"{layer.name}.").items():
            tensors[name] = tensor[written] if tensor.ndim else tensor
        if not layer.depthwise:
            tensors[f"{layer.conv}.weight"] = tensors[f"{layer.conv}.weight"][:, read]
        widths[layer.conv] = (int(read.sum()), int(written.sum()))
    resize(model, widths)
    model.load_state_dict(tensors)
    return model.eval()


def _inputs_at_one_pixel(model: Network, graph: ChannelGraph) -> dict[str, list[Tensor]]:
    """For each layer and each group that it reads. A silent channel has that value at every pixel of every picture."""
    seen: dict[nn.Module, Tensor] = {}
    convs = {layer: model.get_submodule(layer.conv) for layer in graph.layers}
    hooks = [conv.register_forward_pre_hook(lambda conv, args: seen.update({conv: args[0]})) for conv in convs.values()]
    model(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE))
    for hook in hooks:
        hook.remove()
    return {
        layer.name: list(seen[conv][0, :, 0, 0].split([graph.widths[group] for group in layer.reads]))
        for layer, conv in convs.items()
    }


def _with_carriers(graph: ChannelGraph, selection: Selection, inputs: dict[str, list[Tensor]]) -> dict[str, Tensor]:
    """The carrier is the silent channel with the largest constant, so that the others are fractions of it."""
    keep = {}
    for layer in graph.layers:
        for group, values in zip(layer.reads, inputs[layer.name], strict=True):
            live = selection.live.get(group)
            if live is not None and selection.widths[group] > live.sum():
                keep[group] = live.clone()
                keep[group][values.abs().masked_fill(live, -1).argmax()] = True
    return keep


def _carry_constants(
    model: Network, layer: Layer, inputs: list[Tensor], live: dict[str, Tensor], keep: dict[str, Tensor]
) -> None:
    kernels = model.get_parameter(f"{layer.conv}.weight").split([len(values) for values in inputs], 1)
    for group, values, kernel in zip(layer.reads, inputs, kernels, strict=True):
        lost = (kernel * (values * ~keep[group])[:, None, None]).sum(1)
        carrier = keep[group] & ~live[group] & (values != 0)
        if carrier.any():
            kernel[:, carrier] += lost[:, None] / values[carrier]
        elif layer.normalised:
            norm_of(model, layer.name).get_buffer("running_mean").sub_(lost.sum((1, 2)))
        else:
            model.get_parameter(f"{layer.conv}.bias").add_(lost.sum((1, 2)))
