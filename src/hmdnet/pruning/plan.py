"""From a budget to a width for each group of channels."""

import math
from dataclasses import dataclass

from hmdnet.errors import HmdnetError
from hmdnet.pruning.graph import ChannelGraph, Cost


@dataclass(frozen=True)
class Budget:
    parameters: float = math.inf
    gflops: float = math.inf
    # Runtimes work on blocks of channels and pad any other width up to one, so odd widths save no time.
    multiple: int = 16

    def allows(self, cost: Cost) -> bool:
        return cost.parameters <= self.parameters and cost.gflops <= self.gflops


def narrowest_widths(graph: ChannelGraph, budget: Budget) -> dict[str, int]:
    """One block in every layer. Raises if even that is over the budget."""
    widths = {group: min(budget.multiple, graph.widths[group]) for group in graph.prunable}
    if not budget.allows(graph.cost(widths)):
        raise HmdnetError(
            f"the pruning budget cannot be met: with every layer {budget.multiple} channels wide, the model still has "
            f"{graph.cost(widths)}. Raise `budget.parameters` or `budget.gflops`, or lower `budget.multiple`."
        )
    return widths


def plan_widths(graph: ChannelGraph, budget: Budget) -> dict[str, int]:
    """Start from the narrowest network, and keep widening the most starved group until the budget is spent."""
    widths = narrowest_widths(graph, budget)
    if budget.allows(graph.cost()):
        return {group: graph.widths[group] for group in widths}
    growing = list(widths)
    while growing:
        # Widths follow the square root of the full ones, since a wide layer has more to spare than a narrow one.
        group = min(growing, key=lambda name: widths[name] / math.sqrt(graph.widths[name]))
        wider = {**widths, group: widths[group] + budget.multiple}
        if wider[group] <= graph.widths[group] and budget.allows(graph.cost(wider)):
            widths = wider
        else:
            growing.remove(group)
    return widths
