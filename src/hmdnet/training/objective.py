"""From a batch to the loss that a step descends."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from hmdnet.models.network import Network
from hmdnet.training.batches import Batch
from hmdnet.training.distillation import Teacher
from hmdnet.training.hardware import Hardware
from hmdnet.training.loss import detection_loss


class _WithFeatures(nn.Module):
    """DDP follows only what a module's `forward` returns."""

    def __init__(self, model: Network) -> None:
        super().__init__()
        self.model = model

    def forward(self, pictures: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        return self.model.with_features(pictures)


class Objective:
    def __init__(self, model: Network, hardware: Hardware, teacher: Teacher | None, compiled: bool) -> None:
        self._head, self._hardware, self._teacher, self._compiled = model.head, hardware, teacher, compiled
        self._network: Callable[..., tuple[list[Tensor], list[Tensor]]] = hardware.team.in_step(_WithFeatures(model))
        self._loss = detection_loss
        if compiled:
            # This mode replays CUDA graphs. The loss is apart, so that a longer list of boxes compiles only it anew.
            self._network = torch.compile(self._network, mode="reduce-overhead", dynamic=False)
            self._loss = torch.compile(detection_loss, mode="reduce-overhead", dynamic=False)

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The whole loss, and the terms of LOSS_NAMES. Both hold until the next call."""
        if self._compiled:
            torch.compiler.cudagraph_mark_step_begin()
        with self._hardware.autocast():
            features, maps = self._network(batch.pictures)
        terms = self._loss(self._head, maps, batch)
        return terms.sum() + (self._teacher.loss(batch.pictures, features, maps) if self._teacher else 0), terms
