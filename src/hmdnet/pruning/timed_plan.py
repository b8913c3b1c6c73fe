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
    """Search the steps in which the network grows for one just under the limit. Gives it and its time."""
    fitting = narrowest_widths(graph, budget)
    *untried, too_slow = [fitting, *growth(graph, budget, fitting)]
    if (widest_ms := time_of(too_slow)) <= _MOST * limit_ms:
        return too_slow, widest_ms
    if (fitting_ms := time_of(fitting)) > limit_ms:
        raise HmdnetError(
            f"the time budget cannot be met: with every layer {budget.multiple} channels wide, the network takes "
            f"{fitting_ms:.2f} ms. Raise `budget.milliseconds` above that, or lower `data.size`."
        )
    if fitting_ms >= _MOST * limit_ms:
        return fitting, fitting_ms
    gflops_a_ms = (graph.cost(too_slow).gflops - graph.cost(fitting).gflops) / (widest_ms - fitting_ms)

    def likeliest(steps: list[Widths], known: Widths, known_ms: float) -> int:
        """GFLOPs only suggest which step to time next. That finds a leap in two timings, where bisecting takes six."""
        aim = graph.cost(known).gflops + gflops_a_ms * ((_LEAST + _MOST) / 2 * limit_ms - known_ms)
        return min(range(len(steps)), key=lambda place: abs(graph.cost(steps[place]).gflops - aim))

    held: set[str] = set()
    untried, last = untried[1:], (fitting, fitting_ms)
    for _ in range(_MAX_TIMINGS - 2):
        if not untried:  # one block leaps over the target, so go on with the other layers
            held |= {group for group in fitting if too_slow[group] != fitting[group]}
            untried, last = list(growth(graph, budget, fitting, held)), (fitting, fitting_ms)
        if untried and fitting_ms < _LEAST * limit_ms:
            place = likeliest(untried, *last)
            last = untried[place], time_of(untried[place])
            if last[1] <= _MOST * limit_ms:
                (fitting, fitting_ms), untried = last, untried[place + 1 :]
            else:
                too_slow, untried = untried[place], untried[:place]
        elif (again_ms := time_of(fitting)) < _CONFIRMED * fitting_ms:
            fitting_ms, held = again_ms, set()
            untried, last = list(growth(graph, budget, fitting)), (fitting, fitting_ms)
        else:
            break
    return fitting, fitting_ms
