from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.phases import run_phase
from hmdnet.pipeline.stage import stage


def main() -> None:
    """Train the pruned network to win back its accuracy."""
    with stage("finetune") as current:
        pruned = Checkpoint.load(paths.PRUNED)
        run_phase(current, current.params.finetune, pruned, Store.open(paths.STORE), paths.FINETUNED)


if __name__ == "__main__":
    main()
