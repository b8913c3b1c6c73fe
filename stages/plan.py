import json
from dataclasses import asdict

from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.stage import stage
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import Budget, plan_widths


def main() -> None:
    """Turn the budget into a width for each layer."""
    with stage("plan") as current:
        graph = ChannelGraph.of(Checkpoint.load(paths.BASE).model)
        widths = plan_widths(graph, Budget(**current.params.budget.model_dump()))
        paths.PLAN.write_text(json.dumps(widths, indent=2))
        print(f"from {graph.cost()} to {graph.cost(widths)}")
        current.log(asdict(graph.cost(widths)))
        current.attach(paths.PLAN)


if __name__ == "__main__":
    main()
