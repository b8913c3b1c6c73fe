"""What params.yaml asks of the plan."""

import math

from hmdnet.pipeline.params import Params
from hmdnet.pruning.plan import Budget
from hmdnet.pruning.ratio import REGULAR_MULTIPLE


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
