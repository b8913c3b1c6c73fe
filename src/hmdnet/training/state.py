"""Everything that training changes. Saved after each epoch, it lets a run go on exactly where it stopped."""

import copy
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from hmdnet.models.network import Network
from hmdnet.runtime.files import write_atomically
from hmdnet.training.hardware import Hardware
from hmdnet.training.recipe import OptimizerName

_ADAMW_DECAY = 0.05
_SGD_DECAY, _SGD_MOMENTUM = 5e-4, 0.937  # YOLOv5's, which both papers keep

Metrics = dict[str, float]


class TrainingState:
    def __init__(self, start: Network, hardware: Hardware, optimizer: OptimizerName) -> None:
        self.model = copy.deepcopy(start).to(hardware.device).to(memory_format=torch.channels_last).train()
        self.average = copy.deepcopy(self.model).eval()
        self.best = copy.deepcopy(self.average)
        self.optimizer = _optimizer(self.model, optimizer)
        self.scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == torch.float16)
        self.history: list[Metrics] = []  # of each finished epoch
        self.gamma_counts: list[list[int]] = []  # likewise

    def save(self, file: Path) -> None:
        tensors = self._networks().state_dict()
        for name, weight in self.model.named_parameters():
            tensors |= {f"optimizer/{name}/{key}": value for key, value in self.optimizer.state[weight].items()}
        notes = {"history": self.history, "gamma_counts": self.gamma_counts, "scaler": self.scaler.state_dict()}
        plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        write_atomically(file, [save(plain, {"hmdnet": json.dumps(notes)})])

    def restore(self, file: Path) -> None:
        tensors, notes = load_file(file), _notes(file)
        moments: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for path in [path for path in tensors if path.startswith("optimizer/")]:
            _, name, key = path.split("/")
            moments[name][key] = tensors.pop(path)
        self._networks().load_state_dict(tensors)
        for name, weight in self.model.named_parameters():
            # The fused optimizer reads a moment in its weight's memory layout, without checking.
            self.optimizer.state[weight] = {
                key: torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device)
                for key, value in moments[name].items()
            }
        if notes["scaler"]:
            self.scaler.load_state_dict(notes["scaler"])
        self.history, self.gamma_counts = notes["history"], notes["gamma_counts"]

    def _networks(self) -> nn.Module:
        return nn.ModuleDict({"model": self.model, "average": self.average, "best": self.best})


def saved_history(file: Path) -> list[Metrics]:
    return _notes(file)["history"] if file.exists() else []


def saved_gamma_counts(file: Path) -> list[list[int]]:
    return _notes(file)["gamma_counts"]


def _notes(file: Path) -> dict[str, Any]:
    with safe_open(file, "pt") as opened:
        return json.loads(opened.metadata()["hmdnet"])


def _optimizer(model: nn.Module, name: OptimizerName) -> torch.optim.Optimizer:
    kernels = [weight for weight in model.parameters() if weight.ndim > 1]
    scales_and_biases = [weight for weight in model.parameters() if weight.ndim == 1]
    groups: list[dict[str, Any]] = [{"params": kernels}, {"params": scales_and_biases, "weight_decay": 0.0}]
    if name == "sgd":
        return torch.optim.SGD(groups, momentum=_SGD_MOMENTUM, weight_decay=_SGD_DECAY, nesterov=True)
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=_ADAMW_DECAY, fused=True)
