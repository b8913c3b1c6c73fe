import json
from dataclasses import replace

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.phases import finish_phase, make_job, run_phase
from hmdnet.pipeline.stage import stage
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.importance import by_loss_change, keep_masks, masks_by_norm
from hmdnet.training.gradients import backward_passes
from hmdnet.training.hardware import Hardware
from hmdnet.training.job import Job


def main() -> None:
    """Train on, and switch channels off: those that the plan has no room for, or those that L1 drives to zero."""
    with stage("train_sparse") as current:
        base, store = Checkpoint.load(paths.BASE), Store.open(paths.STORE)
        graph, widths = ChannelGraph.of(base.model), json.loads(paths.PLAN.read_bytes())

        def prepare() -> Job:
            job = make_job(base, current.params.training, current.params.train_sparse)
            if job.recipe.gamma_penalty:
                return job
            passes = backward_passes(base.model, store.splits["train"], job.recipe, Hardware.choose(job.device))
            return replace(job, keep=masks_by_norm(graph, keep_masks(by_loss_change(graph, passes), widths)))

        if widths and graph.channel_share(widths) == 1:
            print("the network is within the budget, so no channel has to go")
            finish_phase(current, store, base, paths.SPARSE)
        else:
            run_phase(current, store, prepare, paths.SPARSE)


if __name__ == "__main__":
    main()
