"""Every model with every way of pruning: training, the cut, a checkpoint in a new process, and ONNX."""

import copy
import sys
from dataclasses import replace
from typing import get_args

import pytest
import torch
from helpers import ROOT, run
from safetensors.torch import load_file, save_file
from small_datasets import store_of
from torch.utils.flop_counter import FlopCounterMode

from hmdnet.export.onnx import to_onnx
from hmdnet.export.packing import require_parity
from hmdnet.export.precisions import to_fp16, to_int8
from hmdnet.models.blocks import batch_norms
from hmdnet.models.inference import TorchBackend
from hmdnet.models.names import Architecture
from hmdnet.models.network import to_input
from hmdnet.pipeline.budgets import budget_of
from hmdnet.pipeline.cutting import prune
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.starts import blank_network
from hmdnet.pruning.graph import REFERENCE_SIDE, ChannelGraph
from hmdnet.pruning.importance import by_loss_change, keep_masks, masks_by_norm, norm_of
from hmdnet.pruning.plan import plan_widths
from hmdnet.runtime.onnx_backend import OnnxBackend
from hmdnet.training.distillation import Teacher
from hmdnet.training.fade import Fade
from hmdnet.training.gradients import backward_passes
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import train
from hmdnet.training.recipe import Recipe

METHODS = {
    "fade to a budget": ("fade", None, "regular"),
    "fade to a ratio": ("fade", 0.7, "regular"),
    "l1 to a budget": ("l1", None, "regular"),
    "l1, normal": ("l1", 0.7, "normal"),
    "l1, regular": ("l1", 0.7, "regular"),
}
RECIPE = Recipe(1, 1e-4, 12)
NEW_PROCESS = """
import sys
from pathlib import Path
from safetensors.torch import load_file, save_file
from hmdnet.models.checkpoint import Checkpoint
folder = Path(sys.argv[1])
pictures = load_file(folder / "pictures")["pictures"]
outputs = {file.stem: Checkpoint.load(file).model(pictures)[0].detach().contiguous() for file in folder.glob("*.model")}
save_file(outputs, folder / "outputs")
"""
every_method = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def small(dataset, tmp_path_factory):
    """Twelve pictures, which make one step."""
    store = store_of(dataset, tmp_path_factory.mktemp("small"), size=64)
    return replace(store, splits=dict.fromkeys(("train", "val"), store.splits["val"]))


@pytest.fixture(scope="module")
def pictures(small):
    return to_input(torch.tensor(small.splits["val"].spread(12))).contiguous()


@pytest.fixture(scope="module", params=get_args(Architecture))
def base(request, small):
    """With gammas and betas of all sizes and true statistics, so that a constant which goes missing shows."""
    start = blank_network(small, request.param, seed=0)
    for norm in batch_norms(start.model):
        norm.weight.data.uniform_(0.2, 0.6)
        norm.bias.data.normal_(0.3, 0.5)
    return replace(start, model=with_true_statistics(start.model, small))


@torch.no_grad()
def with_true_statistics(model, store):
    for norm in batch_norms(model):
        norm.momentum = 1.0
    model.train()(to_input(torch.tensor(store.splits["val"].spread(12))))
    return model.eval()


def params_for(method, graph):
    sparsity, ratio, rounding = METHODS[method]
    values = Params.load(ROOT / "params.yaml").model_dump()
    values["budget"] |= {"parameters": graph.cost().parameters // 5, "gflops": None}
    values["train_sparse"]["method"] = sparsity
    values["prune"] |= {"ratio": ratio, "method": rounding}
    return Params.model_validate(values)


def sparse_network(model, graph, widths, method, store):
    hardware = Hardware.choose("cpu")
    if METHODS[method][0] == "fade":
        importance = by_loss_change(graph, backward_passes(model, store.splits["train"], RECIPE, hardware))
        fade = Fade(model, masks_by_norm(graph, keep_masks(importance, widths)), hardware.device)
        return train(model, store, RECIPE, hardware, fade)
    # What a long L1 run leaves: gammas at zero under betas that are not.
    sparse = train(model, store, replace(RECIPE, optimizer="sgd", gamma_penalty=0.01), hardware)
    counts = {group: widths[group] - 1 if widths else graph.widths[group] // 4 for group in graph.prunable}
    for group, live in keep_masks({group: torch.rand(graph.widths[group]) for group in counts}, counts).items():
        for unit in graph.outlets[group]:
            norm_of(sparse, unit).weight.data *= live
    return with_true_statistics(sparse, store)


@pytest.fixture(scope="module")
def cuts(base, small):
    """For each method, the sparse network and the pruned one."""
    graph, results = ChannelGraph.of(base.model), {}
    for method in METHODS:
        params = params_for(method, graph)
        widths = plan_widths(graph, budget) if (budget := budget_of(params)) else None
        sparse = sparse_network(base.model, graph, widths, method, small)
        results[method] = sparse, prune(sparse, widths, small, params)[0]
    return results


@every_method
def test_outputs_are_equal_across_the_cut(cuts, pictures, method):
    sparse, pruned = cuts[method]
    with torch.no_grad():
        torch.testing.assert_close(pruned(pictures), sparse(pictures), atol=2e-4, rtol=0)
        assert sparse(pictures)[0].std(0).mean() > 1e-3, "the outputs must depend on the picture"


@every_method
def test_the_cut_is_as_deep_as_asked_and_costs_what_the_graph_says(base, cuts, pictures, method):
    pruned, full = cuts[method][1], ChannelGraph.of(base.model)
    widths = {group: width for group, width in ChannelGraph.of(pruned).widths.items() if group in full.prunable}
    cost, (_, ratio, rounding) = full.cost(widths), METHODS[method]
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        pruned(torch.zeros(1, 3, 64, 64))
    assert counter.get_total_flops() * (REFERENCE_SIDE // 64) ** 2 / 1e9 == cost.gflops
    assert sum(weight.numel() for weight in pruned.parameters()) == cost.parameters
    if ratio:
        assert 1 - full.channel_share(widths) == pytest.approx(ratio, abs=0.05 if rounding == "regular" else 0.01)
    else:
        assert 0.95 < cost.parameters / (full.cost().parameters // 5) <= 1
    assert all(width % 8 == 0 for width in widths.values()) == (rounding == "regular")


def test_checkpoints_open_in_a_new_process(base, cuts, pictures, tmp_path):
    save_file({"pictures": pictures}, tmp_path / "pictures")
    for method, (_, pruned) in cuts.items():
        replace(base, model=pruned).save(tmp_path / f"{method}.model")
    run(sys.executable, "-c", NEW_PROCESS, tmp_path)
    expected = {method: pruned(pictures)[0].detach() for method, (_, pruned) in cuts.items()}
    torch.testing.assert_close(load_file(tmp_path / "outputs"), expected, atol=1e-4, rtol=0)


@every_method
def test_onnx_agrees_with_pytorch(base, cuts, small, method):
    pruned, pixels = replace(base, model=cuts[method][1]), small.splits["val"].spread(4)
    network = to_onnx(pruned)
    errors = require_parity(TorchBackend(pruned.model, pruned.input_wh), OnnxBackend(network), pixels)
    assert errors["box_error_px"] < 0.01
    for lower in (to_fp16(network), to_int8(network, pixels)) if method == "l1, normal" else ():
        assert abs(OnnxBackend(lower)(pixels[0])[0] - OnnxBackend(network)(pixels[0])[0]).mean() < 1


def test_the_pruned_network_trains_on_under_its_teacher(base, cuts, small):
    pruned, hardware = cuts["l1, normal"][1], Hardware.choose("cpu")
    before = copy.deepcopy(pruned.state_dict())
    after = train(pruned, small, RECIPE, hardware, teacher=Teacher(base.model, hardware)).state_dict()
    assert not after["backbone.stem.conv.weight"].equal(before["backbone.stem.conv.weight"])
