from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.phases import make_job, run_phase
from hmdnet.pipeline.stage import stage


def main() -> None:
    """Train the pruned network to win back its accuracy."""
    with stage("finetune") as current:
        params, pruned = current.params, Checkpoint.load(paths.PRUNED)
        job = make_job(pruned, params.training, params.finetune)
        run_phase(current, Store.open(paths.STORE), lambda: job, paths.FINETUNED)


if __name__ == "__main__":
    main()
