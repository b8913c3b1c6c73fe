"""From a budget to a width for each group of channels. It needs no weights, so it comes before any training."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hmdnet.errors import HmdnetError
from hmdnet.pruning.graph import LEAST_WIDTH, ChannelGraph

Widths = dict[str, int]

_COARSE_MAP_BONUS = 0.17  # a map with a quarter of the cells gets a quarter more channels


@dataclass(frozen=True)
class Budget:
    parameters: float = math.inf
    gflops: float = math.inf
    # Runtimes work on blocks of channels and pad any other width up to one, so odd widths save no time.
    multiple: int = 16
    channel_share: float = 1.0

    def allows(self, graph: ChannelGraph, widths: Widths) -> bool:
        cost = graph.cost(widths)
        within_size = cost.parameters <= self.parameters and cost.gflops <= self.gflops
        return within_size and graph.channel_share(widths) <= self.channel_share


def narrowest_widths(graph: ChannelGraph, budget: Budget) -> Widths:
    """One block in every layer. Raises if even that is over the budget."""
    width = max(budget.multiple, LEAST_WIDTH)
    widths = {group: min(width, graph.widths[group]) for group in graph.prunable}
    if graph.channel_share(widths) > budget.channel_share:
        most = math.floor(100 * (1 - graph.channel_share(widths))) / 100
        raise HmdnetError(
            f"`prune.ratio` cannot be met: with every layer {width} channels wide, it is {most:g}. Lower it to that."
        )
    if not budget.allows(graph, widths):
        cost = graph.cost(widths)
        over = [f"`budget.{key}`" for key in ("parameters", "gflops") if getattr(cost, key) > getattr(budget, key)]
        raise HmdnetError(
            f"the pruning budget cannot be met: the model has {graph.cost()}, and with every layer {width} channels "
            f"wide still {cost}. Raise {' and '.join(over)}, lower `budget.multiple`, "
            "or cut by `prune.ratio` instead."
        )
    return widths


def growth(graph: ChannelGraph, budget: Budget, widths: Widths, held: Collection[str] = ()) -> Iterator[Widths]:
    """Widen the most starved group by one block, again and again, while the budget allows. `held` groups stay."""
    # A wide layer has more to spare than a narrow one, and a channel on a coarse map costs little time.
    cells = {layer.writes: layer.output_area for layer in reversed(graph.layers)}
    due = {group: math.sqrt(graph.widths[group]) / cells[group] ** _COARSE_MAP_BONUS for group in widths}
    growing = [group for group in widths if group not in held]
    while growing:
        group = min(growing, key=lambda name: widths[name] / due[name])
        wider = {**widths, group: widths[group] + budget.multiple}
        if wider[group] <= graph.widths[group] and budget.allows(graph, wider):
            yield (widths := wider)
        else:
            growing.remove(group)
    full = {group: graph.widths[group] for group in widths}
    if not held and full != widths and budget.allows(graph, full):  # some full widths are no whole blocks
        yield full


def plan_widths(graph: ChannelGraph, budget: Budget) -> Widths:
    narrowest = narrowest_widths(graph, budget)
    return [narrowest, *growth(graph, budget, narrowest)][-1]
