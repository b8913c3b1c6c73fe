import json

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.phases import run_phase
from hmdnet.pipeline.stage import stage
from hmdnet.pruning.fade import Fade
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.importance import by_gamma, keep_masks


def main() -> None:
    """Train on while the channels that the plan has no room for fade to zero."""
    with stage("train_sparse") as current:
        base = Checkpoint.load(paths.BASE)
        graph = ChannelGraph.of(base.model)
        keep = keep_masks(by_gamma(base.model, graph), json.loads(paths.PLAN.read_bytes()))
        fade = Fade(base.model, graph, keep)
        run_phase(current, current.params.train_sparse, base, Store.open(paths.STORE), paths.SPARSE, fade)


if __name__ == "__main__":
    main()
