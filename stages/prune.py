import json
from dataclasses import asdict, replace

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.stage import stage
from hmdnet.pruning.cut import prune
from hmdnet.pruning.graph import ChannelGraph


def main() -> None:
    """Cut the channels that sparse training switched off."""
    with stage("prune") as current:
        sparse = Checkpoint.load(paths.SPARSE)
        pictures = Store.open(paths.STORE).splits["val"].spread(8)
        model, change = prune(sparse.model, json.loads(paths.PLAN.read_bytes()), pictures)
        replace(sparse, model=model).save(paths.PRUNED)
        cost = ChannelGraph.of(model).cost()
        print(f"cut to {cost}; raw outputs changed by at most {change:.1e}")
        current.log({**asdict(cost), "largest_output_change": change})
        current.attach(paths.PRUNED)


if __name__ == "__main__":
    main()
