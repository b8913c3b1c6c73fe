import json
from dataclasses import asdict

from hmdnet.data.store import Store
from hmdnet.pipeline import paths
from hmdnet.pipeline.budgets import budget_of, plan_notes
from hmdnet.pipeline.stage import stage
from hmdnet.pipeline.starts import blank_network, registered_network
from hmdnet.pipeline.stopwatch import stopwatch
from hmdnet.pipeline.time_used import describe_time
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import Widths, plan_widths
from hmdnet.pruning.timed_plan import plan_for_time


def main() -> None:
    """Turn the budget into a width for each layer, before any training is spent."""
    with stage("plan") as current:
        params, store = current.params, Store.open(paths.STORE)
        if params.train_base.start_from:
            full = registered_network(store, params.promote.name, params.train_base.start_from)
        else:
            full = blank_network(store, params.train_base.model, seed=0)
        graph, budget = ChannelGraph.of(full.model), budget_of(params)

        widths: Widths | None
        if budget and params.budget.milliseconds:
            with stopwatch(full, store, params) as time_of:
                widths, network_ms = plan_for_time(graph, budget, params.budget.milliseconds, time_of)
            print(describe_time(network_ms, params.budget))
        else:
            widths = plan_widths(graph, budget) if budget else None
        paths.PLAN.write_text(json.dumps(widths, indent=2))
        print(f"from {graph.cost()} to {graph.cost(widths) if widths else 'the widths that the gammas will choose'}")
        for note in plan_notes(graph, widths, params):
            print(f"note: {note}")
        current.log(asdict(graph.cost(widths)) if widths else {})
        current.attach(paths.PLAN)


if __name__ == "__main__":
    main()
