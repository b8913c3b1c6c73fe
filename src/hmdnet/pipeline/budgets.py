"""What params.yaml asks of the plan, and what may surprise in the answer."""

import math

from hmdnet.pipeline.params import Params
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import Budget, Widths
from hmdnet.pruning.ratio import REGULAR_MULTIPLE

_DRASTIC = 0.1  # of the parameters, left after the cut


def budget_of(params: Params) -> Budget | None:
    """None for the papers' method, in which the widths are only known once the gammas are trained."""
    budget, prune = params.budget, params.prune
    if not prune.ratio:
        return Budget(budget.parameters or math.inf, budget.gflops or math.inf, budget.multiple)
    if params.train_base.start_from:  # that version has been cut already
        return Budget()
    if params.train_sparse.method == "l1":
        return None
    return Budget(multiple=REGULAR_MULTIPLE if prune.method == "regular" else 1, channel_share=1 - prune.ratio)


def plan_notes(graph: ChannelGraph, widths: Widths | None, params: Params) -> list[str]:
    """Whatever in a plan its user may not expect, while no training has been spent."""
    if params.prune.ratio and params.train_base.start_from:
        return ["with start_from, prune.ratio is not applied again: set it to null and give a budget to cut further"]
    if params.prune.ratio:
        has_limits = params.budget.parameters or params.budget.gflops
        return ["prune.ratio takes the budget's place, so the budget's limits do not hold"] if has_limits else []
    if (share := graph.cost(widths).parameters / graph.cost().parameters) < _DRASTIC:
        return [f"that leaves {share:.0%} of the parameters. For a larger model, raise the budget or set prune.ratio"]
    return []
