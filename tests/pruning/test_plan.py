"""From a budget to widths."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hmdnet import HmdnetError
from hmdnet.models.network import Network
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import Budget, plan_widths
from hmdnet.pruning.timed_plan import plan_for_time


@pytest.fixture(scope="module")
def graph():
    return ChannelGraph.of(Network("hmdnet", 1, torch.ones(3, 3, 2)))


def test_the_full_network_has_the_documented_size(graph):
    assert str(graph.cost()) == "0.900 M parameters and 2.37 GFLOPs"


@given(st.integers(130_000, 800_000), st.floats(0.6, 2.1), st.sampled_from([8, 16]))
def test_a_plan_uses_its_budget_in_whole_blocks(graph, parameters, gflops, multiple):
    widths = plan_widths(graph, Budget(parameters, gflops, multiple))
    cost = graph.cost(widths)
    assert 0.9 < max(cost.parameters / parameters, cost.gflops / gflops) <= 1
    assert all(0 < width <= graph.widths[group] and width % multiple == 0 for group, width in widths.items())


def test_a_generous_budget_cuts_nothing(graph):
    assert graph.cost(plan_widths(graph, Budget(10**7, 10))) == graph.cost()


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        (
            Budget(parameters=1000),
            r"cannot be met.* 0\.0\d\d M parameters and 0\.\d\d GFLOPs. Raise `budget.parameters`,",
        ),
        (Budget(multiple=8, channel_share=0.01), r"prune.ratio` cannot be met.* it is 0\.92"),
    ],
)
def test_an_impossible_budget_says_what_is_possible(graph, budget, message):
    with pytest.raises(HmdnetError, match=message):
        plan_widths(graph, budget)


def stepped_time(graph, timed):
    """A device on which the fine maps are dear, so that one block can be a leap."""

    def time_of(widths):
        timed.append(widths)
        return 0.5 + sum(widths.get(layer.writes, 0) * layer.output_area for layer in graph.layers) / 7e6

    return time_of


@given(st.floats(1.82, 5.4))
def test_a_time_budget_is_met_from_just_below_in_few_timings(graph, limit):
    time_of = stepped_time(graph, timed := [])
    widths, network_ms = plan_for_time(graph, Budget(), limit, time_of)
    assert len(timed) <= 16
    assert 0.9 * limit <= time_of(widths) == network_ms <= limit


@pytest.mark.parametrize("limit", [3.2, 3.6, 4])
def test_a_search_that_other_work_misled_is_taken_up_again(graph, limit):
    quiet = stepped_time(graph, timed := [])
    widths, _ = plan_for_time(graph, Budget(), limit, lambda widths: quiet(widths) * (1.4 if len(timed) <= 3 else 1))
    assert 0.9 * limit <= quiet(widths) <= limit


def test_the_other_limits_hold_beside_a_time_budget(graph):
    time_of = stepped_time(graph, timed := [])
    assert plan_for_time(graph, Budget(gflops=0.6), 100, time_of)[0] == plan_widths(graph, Budget(gflops=0.6))
    assert len(timed) == 1


def test_an_unreachable_time_says_what_is_reachable(graph):
    with pytest.raises(HmdnetError, match=r"time budget cannot be met.* takes 1\.\d\d ms"):
        plan_for_time(graph, Budget(), 0.4, stepped_time(graph, []))
