"""Timing candidate widths on a device, in the way that the benchmark will time the finished model."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from hmdnet.data.store import Store
from hmdnet.edge.bench import TIMED_FILES
from hmdnet.edge.pack import Pack, write_pack
from hmdnet.export.packing import timing_bundle
from hmdnet.models.blocks import batch_norms
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.network import to_input
from hmdnet.pipeline.devices import benchmark, validation_pack
from hmdnet.pipeline.params import Params
from hmdnet.pruning.cut import cut, select
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import Widths
from hmdnet.runtime.files import file_sha256


@contextmanager
def stopwatch(full: Checkpoint, store: Store, params: Params) -> Iterator[Callable[[Widths], float]]:
    """Gives a function from widths to the network's milliseconds."""
    graph, device, precision = ChannelGraph.of(full.model), params.budget.device, params.budget.precision

    def time_of(widths: Widths) -> float:
        bundle = timing_bundle(_candidate(full, graph, widths, store), store, precision)
        outcomes = benchmark(bundle, pack, {device: [precision]}, params.benchmark)
        milliseconds = outcomes[device].result.engines[precision].network_ms
        print(f"{graph.cost(widths)}: {milliseconds:.2f} ms on {device}", flush=True)
        return milliseconds

    with tempfile.TemporaryDirectory() as scratch:
        pack = _few_pictures(validation_pack(), Path(scratch, "pack.zip"))
        yield time_of


@torch.no_grad()
def _candidate(full: Checkpoint, graph: ChannelGraph, widths: Widths, store: Store) -> Checkpoint:
    model = cut(full.model, graph, select(full.model, graph, widths)).train()
    # Without true statistics, untrained activations shrink layer by layer into subnormal numbers, which are slow.
    for norm in batch_norms(model):
        norm.momentum = 1.0
    model(to_input(torch.tensor(store.splits["train"].spread(4))))
    return replace(full, model=model.eval())


def _few_pictures(whole: Pack, path: Path) -> Pack:
    """A device scores every picture that it is sent, and here only the time counts."""
    marked = [number for number, labels in enumerate(whole.labels) if labels.counted]
    chosen = marked[:: math.ceil(len(marked) / TIMED_FILES)]
    write_pack(path, whole.classes, whole.files(chosen), [whole.labels[number] for number in chosen])
    return Pack.open(path, file_sha256(path))
