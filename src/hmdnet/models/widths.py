"""A network's layer widths, which are all that a pruned network needs to be rebuilt."""

from collections.abc import Mapping, Sequence

from torch import nn

from hmdnet.models.blocks import ConvUnit


def layer_widths(model: nn.Module) -> dict[str, tuple[int, int]]:
    """Input and output channels of each convolution."""
    return {
        name: (layer.in_channels, layer.out_channels)
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Conv2d)
    }


def resize(model: nn.Module, widths: Mapping[str, Sequence[int]]) -> None:
    """Replace each convolution, and its batch norm, by an untrained one of the given widths."""
    for name, (inputs, outputs) in widths.items():
        old = model.get_submodule(name)
        assert isinstance(old, nn.Conv2d)
        shape = old.kernel_size[0], old.stride[0], int(old.padding[0])
        groups = inputs if old.groups > 1 else 1
        model.set_submodule(name, nn.Conv2d(inputs, outputs, *shape, groups=groups, bias=old.bias is not None))
        parent = model.get_submodule(name.rpartition(".")[0])
        if isinstance(parent, ConvUnit):
            parent.norm = nn.BatchNorm2d(outputs)
