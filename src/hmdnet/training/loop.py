"""The training loop."""

import math
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import torch
from torch import Tensor, nn

from hmdnet.data.store import Store
from hmdnet.errors import HmdnetError
from hmdnet.models.network import Network
from hmdnet.progress import progress_bar
from hmdnet.training.distillation import Teacher
from hmdnet.training.epochs import Epochs
from hmdnet.training.fade import Fade
from hmdnet.training.gammas import count_gammas, penalise_gammas
from hmdnet.training.hardware import Hardware
from hmdnet.training.loss import LOSS_NAMES
from hmdnet.training.objective import Objective
from hmdnet.training.recipe import Recipe
from hmdnet.training.state import Metrics, TrainingState
from hmdnet.training.validation import score

_WARM_UP_SHARE = 0.05
_FINAL_RATE_SHARE = 0.02
_MAX_GRADIENT_NORM = 10.0
_AVERAGED_SHARE = 0.05  # the moving average remembers about this share of the steps so far


def train(
    start: Network,
    store: Store,
    recipe: Recipe,
    hardware: Hardware,
    fade: Fade | None = None,
    teacher: Teacher | None = None,
    state_file: Path | None = None,
    on_epoch: Callable[[list[Metrics]], None] = lambda history: None,
) -> Network:
    """Train, and return the moving average of the weights, on the CPU, from its best epoch on validation data.

    In sparse training it is the last epoch, as that one is the sparsest. Training goes on from `state_file`, and
    keeps that up to date. In a team, only the leader validates, saves, and returns the best epoch.
    """
    state, team = TrainingState(start, hardware, recipe.optimizer), hardware.team
    if state_file and state_file.exists():
        state.restore(state_file)
    model, optimizer, scaler = state.model, state.optimizer, state.scaler
    objective = Objective(model, hardware, teacher, recipe.compiled)
    trained, weights, averaged = list(model.parameters()), _floats(model), _floats(state.average)
    epochs = Epochs(store.splits["train"], recipe, hardware)
    steps_per_epoch = epochs.steps
    steps = recipe.epochs * steps_per_epoch

    with progress_bar() as bar:
        task = bar.add_task(f"training ({hardware})", total=steps, completed=len(state.history) * steps_per_epoch)
        for epoch in range(len(state.history) + 1, recipe.epochs + 1):
            started = time.perf_counter()
            totals = torch.zeros(len(LOSS_NAMES), device=hardware.device)
            for step, batch in enumerate(epochs.batches(epoch), (epoch - 1) * steps_per_epoch + 1):
                loss, losses = objective(batch)
                for group in optimizer.param_groups:
                    group["lr"] = recipe.learning_rate * _rate_share((step - 0.5) / steps)
                optimizer.zero_grad()
                scaler.scale(loss).backward()
                scaler.unscale_(optimizer)
                nn.utils.clip_grad_norm_(trained, _MAX_GRADIENT_NORM, foreach=True)
                if recipe.gamma_penalty:
                    penalise_gammas(model, recipe.gamma_penalty)
                scaler.step(optimizer)
                scaler.update()

                # The window grows with the run, so one setting suits both a short and a long schedule.
                torch._foreach_lerp_(averaged, weights, 1 / (1 + _AVERAGED_SHARE * step))
                if fade:
                    fade.apply(model, step / steps)
                    fade.apply(state.average, step / steps)
                totals += losses.detach()
                bar.advance(task)

            metrics = dict(zip(LOSS_NAMES, (team.mean(totals) / steps_per_epoch).tolist(), strict=True))
            # The weights too, since the loss does not show what the last step did.
            if team.anyone(not all(tensor.isfinite().all() for tensor in (totals, *weights))):
                raise HmdnetError(
                    f"the loss diverged in epoch {epoch}. "
                    f"Lower this stage's learning_rate: try {recipe.learning_rate / 4:.2g}."
                )
            if team.leads:
                metrics["pictures_per_second"] = steps_per_epoch * recipe.batch_size / (time.perf_counter() - started)
                _validate(state, store, metrics, keep_last=bool(fade or recipe.gamma_penalty))
                state.gamma_counts.append(count_gammas(state.average))
                state.history.append(metrics | {"seconds": time.perf_counter() - started})
                if state_file:
                    state.save(state_file)
                on_epoch(state.history)
    return state.best.cpu()


def describe_epoch(history: list[Metrics], recipe: Recipe) -> str:
    last = history[-1]
    left = timedelta(seconds=round(last["seconds"] * (recipe.epochs - len(history))))
    return (
        f"epoch {len(history)}/{recipe.epochs}  loss {sum(last[name] for name in LOSS_NAMES):.3f}  "
        f"val AP50 {last['val_ap50']:.1f}  AP50-95 {last['val_ap50_95']:.1f}  "
        f"{last['pictures_per_second']:.0f} pictures/s  {left} left"
    )


def _validate(state: TrainingState, store: Store, metrics: Metrics, keep_last: bool) -> None:
    def fitness(epoch: Metrics) -> float:
        return epoch["val_ap50"] + epoch["val_ap50_95"]

    accuracy = score(state.average, store.splits["val"], store.classes)
    metrics |= {"val_ap50": accuracy.ap50, "val_ap50_95": accuracy.ap50_95}
    if keep_last or all(fitness(metrics) >= fitness(earlier) for earlier in state.history):
        state.best.load_state_dict(state.average.state_dict())


def _rate_share(progress: float) -> float:
    """A linear warm-up, then half a cosine."""
    cosine = (1 + math.cos(math.pi * progress)) / 2
    return min(progress / _WARM_UP_SHARE, 1) * (_FINAL_RATE_SHARE + (1 - _FINAL_RATE_SHARE) * cosine)


def _floats(model: nn.Module) -> list[Tensor]:
    return [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
