"""The training loop."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Protocol

import torch
from torch import nn

from hmdnet.data.store import Store
from hmdnet.errors import HmdnetError
from hmdnet.models.hmdnet import HmdNet
from hmdnet.progress import progress_bar
from hmdnet.training.augment import Augmentation, augment
from hmdnet.training.batches import batches_per_epoch, shuffled_batches
from hmdnet.training.hardware import Hardware
from hmdnet.training.loss import LOSS_NAMES, detection_loss
from hmdnet.training.validation import score

_WARM_UP_SHARE = 0.05
_FINAL_RATE_SHARE = 0.02
_WEIGHT_DECAY = 0.05
_MAX_GRADIENT_NORM = 10.0
_AVERAGED_SHARE = 0.05  # the moving average remembers about this share of the steps so far


@dataclass(frozen=True)
class Recipe:
    epochs: int
    learning_rate: float
    batch_size: int = 16
    seed: int = 0
    augmentation: Augmentation = field(default_factory=Augmentation)


class Sparsity(Protocol):
    def apply(self, model: nn.Module, progress: float) -> None:
        """Push a model's weights towards sparsity after a step. `progress` ends at exactly 1."""


def train(
    model: HmdNet,
    store: Store,
    recipe: Recipe,
    hardware: Hardware,
    on_epoch: Callable[[int, dict[str, float]], None],
    sparsity: Sparsity | None = None,
) -> HmdNet:
    """Train, and return the moving average of the weights, on the CPU, from its best epoch on validation data.

    With `sparsity` it is the last epoch, as only that one is fully sparse.
    """
    model = copy.deepcopy(model).to(hardware.device).to(memory_format=torch.channels_last).train()
    average = copy.deepcopy(model).eval()
    optimizer = _optimizer(model)
    scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == torch.float16)
    random = torch.Generator().manual_seed(recipe.seed)
    pictures = store.splits["train"]
    steps_per_epoch = batches_per_epoch(pictures, recipe.batch_size)
    steps = recipe.epochs * steps_per_epoch
    best, best_fitness = average, -1.0
    started = time.perf_counter()

    with progress_bar() as bar:
        task = bar.add_task(f"training ({hardware})", total=steps)
        for epoch in range(1, recipe.epochs + 1):
            epoch_started = time.perf_counter()
            totals = torch.zeros(len(LOSS_NAMES), device=hardware.device)
            batches = shuffled_batches(pictures, recipe.batch_size, hardware.device, random)
            for step, plain in enumerate(batches, (epoch - 1) * steps_per_epoch + 1):
                batch = augment(plain, recipe.augmentation, random)
                with hardware.autocast():
                    maps = model(batch.pictures)
                losses = detection_loss(model.head, maps, batch)

                for group in optimizer.param_groups:
                    group["lr"] = recipe.learning_rate * _rate_share((step - 0.5) / steps)
                optimizer.zero_grad()
                scaler.scale(losses.sum()).backward()
                scaler.unscale_(optimizer)
                nn.utils.clip_grad_norm_(model.parameters(), _MAX_GRADIENT_NORM, foreach=True)
                scaler.step(optimizer)
                scaler.update()

                _update_average(average, model, step)
                if sparsity:
                    sparsity.apply(model, step / steps)
                    sparsity.apply(average, step / steps)
                totals += losses.detach()
                bar.advance(task)

            metrics = dict(zip(LOSS_NAMES, (totals / steps_per_epoch).tolist(), strict=True))
            loss = sum(metrics.values())
            if not math.isfinite(loss):
                raise HmdnetError(f"the loss diverged in epoch {epoch}. Lower this stage's learning_rate.")
            metrics["pictures_per_second"] = steps_per_epoch * recipe.batch_size / (time.perf_counter() - epoch_started)
            accuracy = score(average, store.splits["val"], store.classes)
            fitness = accuracy.ap50 + accuracy.ap50_95
            if sparsity or fitness >= best_fitness:
                best, best_fitness = copy.deepcopy(average), fitness

            on_epoch(epoch, {**metrics, "val_ap50": accuracy.ap50, "val_ap50_95": accuracy.ap50_95})
            left = timedelta(seconds=round((time.perf_counter() - started) / epoch * (recipe.epochs - epoch)))
            bar.console.print(
                f"epoch {epoch}/{recipe.epochs}  loss {loss:.3f}  val AP50 {accuracy.ap50:.1f}  "
                f"AP50-95 {accuracy.ap50_95:.1f}  {metrics['pictures_per_second']:.0f} pictures/s  {left} left"
            )
    return best.cpu()


def _optimizer(model: nn.Module) -> torch.optim.Optimizer:
    kernels = [weight for weight in model.parameters() if weight.ndim > 1]
    scales_and_biases = [weight for weight in model.parameters() if weight.ndim == 1]
    groups = [{"params": kernels, "weight_decay": _WEIGHT_DECAY}, {"params": scales_and_biases, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def _rate_share(progress: float) -> float:
    """A linear warm-up, then half a cosine."""
    cosine = (1 + math.cos(math.pi * progress)) / 2
    return min(progress / _WARM_UP_SHARE, 1) * (_FINAL_RATE_SHARE + (1 - _FINAL_RATE_SHARE) * cosine)


@torch.no_grad()
def _update_average(average: nn.Module, model: nn.Module, step: int) -> None:
    """The window grows with the run, so one setting suits both a short and a long schedule."""

    def tensors(module: nn.Module) -> list[torch.Tensor]:
        return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]

    torch._foreach_lerp_(tensors(average), tensors(model), 1 / (1 + _AVERAGED_SHARE * step))
