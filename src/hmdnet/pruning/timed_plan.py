"""Widths for a budget in milliseconds. Time does not depend on weights, so untrained candidates are timed."""

from collections.abc import Callable

from hmdnet.errors import HmdnetError
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import Budget, Widths, growth, narrowest_widths

# Shares of the budget. A candidate is picked for a low timing, so the benchmark's tends to be higher.
_LEAST, _MOST = 0.915, 0.95
_CONFIRMED = 0.97  # of a first timing: a second one below that shows it to have been disturbed
_MAX_TIMINGS = 16  # each may cost a device an engine's build


def plan_for_time(
    graph: ChannelGraph, budget: Budget, limit_ms: float, time_of: Callable[[Widths], float]
) -> tuple[Widths, float]:
    """Bisect the steps in which the network grows, until a candidate is just under the limit. Gives it and its time."""
    fitting = narrowest_widths(graph, budget)
    *untried, too_slow = [fitting, *growth(graph, budget, fitting)]
    if (widest_ms := time_of(too_slow)) <= limit_ms:
        return too_slow, widest_ms
    if (fitting_ms := time_of(fitting)) > limit_ms:
        raise HmdnetError(
            f"the time budget cannot be met: with every layer {budget.multiple} channels wide, the network takes "
            f"{fitting_ms:.2f} ms. Raise `budget.milliseconds` above that, or lower `data.size`."
        )

    held: set[str] = set()
    untried = untried[1:]
    for _ in range(_MAX_TIMINGS - 2):
        if not untried:  # one block leaps over the target, so go on with the other layers
            held |= {group for group in fitting if too_slow[group] != fitting[group]}
            untried = list(growth(graph, budget, fitting, held))
        if fitting_ms >= _LEAST * limit_ms or not untried:
            if (again_ms := time_of(fitting)) >= _CONFIRMED * fitting_ms:
                break
            fitting_ms, held, untried = again_ms, set(), list(growth(graph, budget, fitting))
            continue
        middle = len(untried) // 2
        if (time_ms := time_of(untried[middle])) <= _MOST * limit_ms:
            fitting, fitting_ms, untried = untried[middle], time_ms, untried[middle + 1 :]
        else:
            too_slow, untried = untried[middle], untried[:middle]
    return fitting, fitting_ms
