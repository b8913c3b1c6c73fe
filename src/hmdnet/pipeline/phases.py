"""What the three training stages share."""

from collections.abc import Callable
from pathlib import Path

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Phase, SparsePhase, Training
from hmdnet.pipeline.resuming import job_folder, mark_finished
from hmdnet.pipeline.stage import Stage
from hmdnet.pipeline.torchrun import run_team
from hmdnet.training.augmentation import Augmentation
from hmdnet.training.hardware import Hardware
from hmdnet.training.job import STATE, Job
from hmdnet.training.loop import describe_epoch
from hmdnet.training.recipe import Recipe
from hmdnet.training.state import Metrics, saved_gamma_counts, saved_history
from hmdnet.training.validation import score


def make_job(start: Checkpoint, settings: Training, phase: Phase) -> Job:
    augmentation = Augmentation(**settings.augment.model_dump())
    penalty = phase.l1_lambda if isinstance(phase, SparsePhase) and phase.method == "l1" else 0.0
    recipe = Recipe(
        phase.epochs,
        phase.learning_rate,
        settings.batch_size,
        settings.seed,
        augmentation,
        settings.optimizer,
        penalty,
        settings.weights,
        settings.compiled,
    )
    return Job(start, recipe, settings.device, settings.precision, settings.team_size)


def run_phase(current: Stage, store: Store, prepare: Callable[[], Job], output: Path) -> None:
    """Train, or go on with an attempt that was cut short. Then save the result, and log it."""
    settings = current.params.training
    current.tag({"hardware": str(Hardware.choose(settings.device, settings.precision))})
    folder = job_folder(current, store, prepare)
    job = Job.load(folder)
    current.log_epochs(saved_history(folder / STATE))
    if done := len(current.record.epochs):
        print(f"resuming after epoch {done} of {job.recipe.epochs}", flush=True)
        current.tag({"resumed_after_epoch": str(done)})

    def follow(history: list[Metrics]) -> None:
        for epoch in range(len(current.record.epochs) + 1, len(history) + 1):
            current.log_epochs(history[:epoch])
            print(describe_epoch(history[:epoch], job.recipe), flush=True)

    if settings.team_size > 1 and done < job.recipe.epochs:
        if settings.hosts > 1:
            print(f"training starts once `hmdnet join` runs on the other {settings.hosts - 1} host(s)", flush=True)
        team = settings.processes, settings.hosts
        run_team(folder, paths.STORE, *team, host_rank=0, meanwhile=lambda: follow(saved_history(folder / STATE)))
    # After a team, no epoch is left, and this only reads its result.
    finish_phase(current, store, job.run(folder, store, on_epoch=follow), output)
    current.record.gamma_counts = saved_gamma_counts(folder / STATE)
    mark_finished(folder)


def finish_phase(current: Stage, store: Store, result: Checkpoint, output: Path) -> None:
    result.save(output)
    accuracy = score(result.model, store.splits["val"], store.classes)
    current.log({"ap50": accuracy.ap50, "ap50_95": accuracy.ap50_95})
    current.attach(output)
