"""Which channels of a network must be cut together, and what any choice of widths would cost."""

import copy
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, fx, nn

from hmdnet.models.blocks import ConvUnit
from hmdnet.models.head import Head
from hmdnet.models.network import Network

REFERENCE_SIDE = 640  # GFLOPs are quoted for 640x640, as in the paper, whatever a model's own input
LEAST_WIDTH = 2  # with one channel, a depthwise layer could not be told from a plain one
PROBE_SIDE = 32  # a picture this small runs at once, where the meta device takes a second to load
_PICTURE = "picture"


@dataclass(frozen=True)
class Layer:
    """One convolution. A group is a set of channels, named after the layer that first makes them.

    A depthwise layer writes the group that it reads, and layers whose outputs are added write the same group.
    """

    name: str  # of a ConvUnit, or of a head's bare convolution
    reads: tuple[str, ...]  # groups, in the order of their concatenation
    writes: str
    depthwise: bool
    normalised: bool
    kernel_area: int
    output_area: int  # at the reference size

    @property
    def conv(self) -> str:
        return f"{self.name}.conv" if self.normalised else self.name


@dataclass(frozen=True)
class Cost:
    parameters: int
    gflops: float  # two for each multiply-add in a convolution

    def __str__(self) -> str:
        return f"{self.parameters / 1e6:.3f} M parameters and {self.gflops:.2f} GFLOPs"


@dataclass(frozen=True)
class ChannelGraph:
    layers: tuple[Layer, ...]
    widths: dict[str, int]  # of every group

    @classmethod
    def of(cls, model: Network) -> ChannelGraph:
        probe = copy.deepcopy(model).eval().cpu()
        recorder = _Recorder(fx.GraphModule(probe, _UnitTracer().trace(probe)))
        with torch.no_grad():
            recorder.run(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE))
        group = recorder.group
        layers = [
            replace(layer, reads=tuple(map(group, layer.reads)), writes=group(layer.writes))
            for layer in recorder.layers
        ]
        return cls(tuple(layers), {group(name): width for name, width in recorder.widths.items()})

    @cached_property
    def prunable(self) -> dict[str, list[str]]:
        """For each group that can be narrowed, the units that write it, in order."""
        units: dict[str, list[str]] = {}
        for layer in self.layers:
            if layer.normalised:
                units.setdefault(layer.writes, []).append(layer.name)
        return units

    @cached_property
    def outlets(self) -> dict[str, list[str]]:
        """The units whose gamma says how loud a group is. A depthwise unit undoes the scale of the one before it."""
        depthwise = {layer.writes: [layer.name] for layer in self.layers if layer.depthwise}
        return self.prunable | depthwise

    @cached_property
    def padded(self) -> set[str]:
        """The groups that some layer reads with zero padding, which makes even a constant channel vary."""
        wide = (layer for layer in self.layers if layer.kernel_area > 1 and not layer.depthwise)
        return {group for layer in wide for group in layer.reads}

    def channel_share(self, narrowed: Mapping[str, int]) -> float:
        return sum(narrowed.values()) / sum(self.widths[group] for group in narrowed)

    def cost(self, narrowed: Mapping[str, int] | None = None) -> Cost:
        widths = {**self.widths, **(narrowed or {})}
        parameters = flops = 0
        for layer in self.layers:
            inputs = 1 if layer.depthwise else sum(widths[group] for group in layer.reads)
            weights = inputs * widths[layer.writes] * layer.kernel_area
            parameters += weights + widths[layer.writes] * (2 if layer.normalised else 1)
            flops += 2 * weights * layer.output_area
        return Cost(parameters, flops / 1e9)


class _UnitTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, ConvUnit | Head) or super().is_leaf_module(m, module_qualified_name)


class _Recorder(fx.Interpreter):
    """Runs the traced network, and follows the groups that each tensor carries."""

    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.layers: list[Layer] = []
        self.widths = {_PICTURE: 3}
        self._carried: dict[fx.Node, tuple[str, ...]] = {}
        self._added_to: dict[str, str] = {}

    def group(self, name: str) -> str:
        return self.group(self._added_to[name]) if name in self._added_to else name

    def run_node(self, n: fx.Node) -> object:
        output = super().run_node(n)
        name = str(n.target)
        module = self.fetch_attr(name) if n.op == "call_module" else None
        inputs = [self._carried[node] for node in n.all_input_nodes]
        if n.op == "placeholder":
            self._carried[n] = (_PICTURE,)
        elif isinstance(module, ConvUnit):
            self._carried[n] = (self._record(name, module.conv, inputs[0], output),)
        elif isinstance(module, Head):
            for level, (conv, reads, raw) in enumerate(zip(module.levels, inputs, output, strict=True)):
                self._record(f"{name}.levels.{level}", conv, reads, raw)
            self._carried[n] = ()
        elif n.target is operator.add:
            first, second = sorted((self.group(name) for (name,) in inputs), key=list(self.widths).index)
            self._added_to[second] = first
            self._carried[n] = (first,)
        elif isinstance(module, nn.Upsample | nn.MaxPool2d | nn.ReLU) or n.target is torch.cat:
            self._carried[n] = tuple(group for groups in inputs for group in groups)
        elif n.op != "output":
            raise NotImplementedError(f"cannot follow channels through {n.format_node()}")
        return output

    def _record(self, name: str, conv: nn.Module, reads: tuple[str, ...], output: Tensor) -> str:
        assert isinstance(conv, nn.Conv2d)
        depthwise = conv.groups > 1
        (writes,) = reads if depthwise else (name,)
        self.widths[writes] = conv.out_channels
        areas = conv.weight[0, 0].numel(), output[0, 0].numel() * (REFERENCE_SIDE // PROBE_SIDE) ** 2
        self.layers.append(Layer(name, reads, writes, depthwise, conv.bias is None, *areas))
        return writes
