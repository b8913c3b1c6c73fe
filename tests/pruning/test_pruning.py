"""Which channels go, and when a cut is refused."""

import copy

import pytest
import torch
from helpers import ROOT

from hmdnet import HmdnetError
from hmdnet.pipeline.cutting import prune
from hmdnet.pipeline.params import Params, Prune
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.importance import by_gamma, by_loss_change
from hmdnet.pruning.ratio import widths_at_ratio
from hmdnet.training.gradients import backward_passes
from hmdnet.training.hardware import Hardware
from hmdnet.training.recipe import Recipe


@pytest.fixture(scope="module")
def graph(trained):
    return ChannelGraph.of(trained.model)


def test_a_channel_that_nothing_listens_to_is_the_least_important_whatever_its_gamma(trained, store, graph):
    model = copy.deepcopy(trained.model)
    block = model.backbone.stages[1][0]
    block.depthwise.norm.weight.data[5] = 3
    block.project.conv.weight.data[:, 5] = 0
    passes = backward_passes(model, store.splits["train"], Recipe(1, 0), Hardware.choose("cpu"))
    assert by_loss_change(graph, passes)["backbone.stages.1.0.expand"].argmin() == 5
    assert by_gamma(graph, model)["backbone.stages.1.0.expand"].argmax() == 5


@pytest.mark.parametrize(("regular", "expected"), [(False, (2, 3, 19, 96)), (True, (8, 8, 24, 96))])
def test_one_threshold_holds_for_all_layers_and_empties_none(graph, regular, expected):
    groups = ("neck.lateral32", "neck.fpn8.merge", "neck.pan16.main.0", "neck.pan32.merge")
    live = dict(zip(groups, (0, 2, 19, 96), strict=True))  # the second is read by a 3x3 layer, and gets a carrier
    importance = {group: (torch.arange(graph.widths[group]) < count).float() for group, count in live.items()}
    ratio = 1 - graph.channel_share(live)
    assert tuple(widths_at_ratio(graph, importance, ratio, regular).values()) == expected


def at_ratio(max_ap50_loss):
    settings = Prune(ratio=0.7, method="regular", max_ap50_loss=max_ap50_loss)
    return Params.load(ROOT / "params.yaml").model_copy(update={"prune": settings})


def test_a_cut_through_channels_that_matter_is_refused_with_its_cost_and_the_ways_out(trained, store):
    message = r"would cost \d{2,}\.\d\d validation AP50, .* 0% of all.*lower prune.ratio.*l1_lambda.*loss to 100"
    with pytest.raises(HmdnetError, match=message):
        prune(trained.model, None, store, at_ratio(1))


def test_someone_who_reproduces_a_paper_can_go_ahead(trained, store):
    figures = prune(trained.model, None, store, at_ratio(100))[1]
    assert figures["ap50_loss"] > 50
    assert 0.6 < figures["share_cut"] <= 0.7
