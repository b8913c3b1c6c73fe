"""What the three training stages share."""

from dataclasses import replace
from pathlib import Path

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline.params import Phase, Training
from hmdnet.pipeline.stage import Stage
from hmdnet.training.augment import Augmentation
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import Recipe, Sparsity, train
from hmdnet.training.validation import score


def set_up(settings: Training, phase: Phase) -> tuple[Recipe, Hardware]:
    augmentation = Augmentation(**settings.augment.model_dump())
    recipe = Recipe(phase.epochs, phase.learning_rate, settings.batch_size, settings.seed, augmentation)
    return recipe, Hardware.choose(settings.device)


def run_phase(
    current: Stage, phase: Phase, start: Checkpoint, store: Store, output: Path, sparsity: Sparsity | None = None
) -> None:
    """Train, save the result, and log it."""
    recipe, hardware = set_up(current.params.training, phase)
    current.tag({"hardware": str(hardware)})

    model = train(start.model, store, recipe, hardware, current.log_epoch, sparsity)
    replace(start, model=model).save(output)
    accuracy = score(model, store.splits["val"], store.classes)
    current.log({"ap50": accuracy.ap50, "ap50_95": accuracy.ap50_95})
    current.run.attach(output)
