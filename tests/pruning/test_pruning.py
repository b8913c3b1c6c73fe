import copy
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from hmdnet import HmdnetError
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.hmdnet import HmdNet
from hmdnet.pruning.cut import cut, prune
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.importance import by_loss_change, keep_masks, masks_by_norm
from hmdnet.pruning.plan import Budget, plan_widths
from hmdnet.training.fade import Fade
from hmdnet.training.gradients import backward_passes
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import train
from hmdnet.training.recipe import Recipe

PAPER = Budget(290_000, 1.2)


@pytest.fixture(scope="module")
def graph(trained):
    return ChannelGraph.of(trained.model)


def test_the_full_network_has_the_documented_size():
    assert str(ChannelGraph.of(HmdNet(1, torch.ones(3, 3, 2))).cost()) == "0.900 M parameters and 2.37 GFLOPs"


@given(st.integers(130_000, 800_000), st.floats(0.6, 2.2), st.sampled_from([8, 16]))
def test_a_plan_uses_its_budget_in_whole_blocks(graph, parameters, gflops, multiple):
    widths = plan_widths(graph, Budget(parameters, gflops, multiple))
    cost = graph.cost(widths)
    assert 0.9 < max(cost.parameters / parameters, cost.gflops / gflops) <= 1
    assert all(0 < width <= graph.widths[group] and width % multiple == 0 for group, width in widths.items())


def test_a_generous_budget_cuts_nothing(graph):
    assert graph.cost(plan_widths(graph, Budget(10**7, 10))) == graph.cost()


def test_an_impossible_budget_says_what_is_possible(graph):
    with pytest.raises(HmdnetError, match=r"cannot be met.* 0\.0\d\d M parameters and 0\.\d\d GFLOPs"):
        plan_widths(graph, Budget(parameters=1000))


@pytest.mark.parametrize("seed", range(3))
def test_any_faded_channels_can_be_cut_and_cost_what_was_planned(trained, graph, seed):
    torch.manual_seed(seed)
    widths = {group: int(torch.randint(2, graph.widths[group] + 1, ())) for group in graph.prunable}
    keep = keep_masks({group: torch.rand(graph.widths[group]) for group in widths}, widths)
    faded = copy.deepcopy(trained.model)
    Fade(faded, masks_by_norm(graph, keep)).apply(faded, 1.0)
    pruned = cut(faded, graph, keep)

    picture = torch.rand(1, 3, 640, 640)
    with FlopCounterMode(display=False) as counter:
        outputs = pruned(picture)
    torch.testing.assert_close(outputs, faded(picture), atol=1e-3, rtol=0)
    assert sum(weight.numel() for weight in pruned.parameters()) == graph.cost(widths).parameters
    assert counter.get_total_flops() / 1e9 == graph.cost(widths).gflops


def importance(model, graph, store):
    return by_loss_change(graph, backward_passes(model, store.splits["train"], Recipe(1, 0), Hardware.choose("cpu")))


def test_a_channel_that_nothing_listens_to_is_the_least_important_whatever_its_gamma(trained, store, graph):
    model = copy.deepcopy(trained.model)
    model.backbone.blocks[1].depthwise.norm.weight.data[5] = 3
    model.backbone.blocks[1].project.conv.weight.data[:, 5] = 0
    assert importance(model, graph, store)["backbone.blocks.1.expand"].argmin() == 5


def test_even_one_short_epoch_reaches_the_planned_sparsity(trained, store, graph, tmp_path):
    widths = plan_widths(graph, PAPER)
    fade = Fade(trained.model, masks_by_norm(graph, keep_masks(importance(trained.model, graph, store), widths)))
    sparse = train(trained.model, store, Recipe(1, 1e-3, 32), Hardware.choose("cpu"), fade)
    pruned, change = prune(sparse, widths, store.splits["val"].spread(4))
    replace(trained, model=pruned).save(tmp_path / "pruned")
    assert change < 1e-3
    assert ChannelGraph.of(Checkpoint.load(tmp_path / "pruned").model).cost() == graph.cost(widths)


def test_a_cut_through_live_channels_is_refused(trained, store, graph):
    with pytest.raises(HmdnetError, match=r"would change .* still switched on"):
        prune(trained.model, plan_widths(graph, PAPER), store.splits["val"].spread(4))
