import json
from dataclasses import replace

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.cutting import prune
from hmdnet.pipeline.stage import stage
from hmdnet.pruning.graph import ChannelGraph


def main() -> None:
    """Cut the channels that sparse training switched off."""
    with stage("prune") as current:
        sparse, planned = Checkpoint.load(paths.SPARSE), json.loads(paths.PLAN.read_bytes())
        model, figures = prune(sparse.model, planned, Store.open(paths.STORE), current.params)
        replace(sparse, model=model).save(paths.PRUNED)
        print(
            f"cut {figures['share_cut']:.0%} of the channels, to {ChannelGraph.of(model).cost()}, "
            f"at a cost of {max(figures['ap50_loss'], 0):.1f} validation AP50"
        )
        current.log(figures)
        current.attach(paths.PRUNED)


if __name__ == "__main__":
    main()
