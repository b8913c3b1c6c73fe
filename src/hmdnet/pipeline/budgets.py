"""What params.yaml asks of the plan, and how near a network came."""

import math

from hmdnet.pipeline.params import Budget as BudgetSettings
from hmdnet.pipeline.params import Params
from hmdnet.pruning.plan import Budget
from hmdnet.pruning.ratio import REGULAR_MULTIPLE

_WELL_USED = 0.9  # of a time budget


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


def describe_time(network_ms: float, budget: BudgetSettings) -> str:
    assert budget.milliseconds
    share = network_ms / budget.milliseconds
    text = (
        f"The network takes {network_ms:.2f} ms on {budget.device} in {budget.precision}, "
        f"{share:.0%} of budget.milliseconds."
    )
    if share > 1:
        return f"{text} That is over it: other work on the device may have disturbed a timing."
    if share < _WELL_USED and (budget.parameters or budget.gflops):
        return f"{text} To use more of it, set budget.parameters and budget.gflops to null."
    return text
