from dataclasses import replace

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.widths import layer_widths
from hmdnet.pipeline import paths
from hmdnet.pipeline.phases import make_job, run_phase
from hmdnet.pipeline.stage import stage


def main() -> None:
    """Train the pruned network to win back its accuracy."""
    with stage("finetune") as current:
        params, base, pruned = current.params, Checkpoint.load(paths.BASE), Checkpoint.load(paths.PRUNED)
        job = make_job(pruned, params.training, params.finetune)
        # A network that was not cut would only be held to what it knew before.
        if params.finetune.distil and layer_widths(base.model) != layer_widths(pruned.model):
            job = replace(job, teacher=base)
        run_phase(current, Store.open(paths.STORE), lambda: job, paths.FINETUNED)


if __name__ == "__main__":
    main()
