import json

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.phases import run_phase, set_up
from hmdnet.pipeline.stage import stage
from hmdnet.pruning.fade import Fade
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.importance import by_loss_change, keep_masks
from hmdnet.training.gradients import backward_passes


def main() -> None:
    """Train on while the channels that the plan has no room for fade to zero."""
    with stage("train_sparse") as current:
        phase, base, store = current.params.train_sparse, Checkpoint.load(paths.BASE), Store.open(paths.STORE)
        graph = ChannelGraph.of(base.model)
        passes = backward_passes(base.model, store.splits["train"], *set_up(current.params.training, phase))
        keep = keep_masks(by_loss_change(graph, passes), json.loads(paths.PLAN.read_bytes()))
        run_phase(current, phase, base, store, paths.SPARSE, Fade(base.model, graph, keep))


if __name__ == "__main__":
    main()
