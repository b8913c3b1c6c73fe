"""Everything that training changes. Saved after each epoch, it lets a run go on exactly where it stopped."""

from __future__ import annotations

import copy
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from hmdnet.models.hmdnet import HmdNet
from hmdnet.runtime.files import write_atomically
from hmdnet.training.hardware import Hardware

_WEIGHT_DECAY = 0.05

Metrics = dict[str, float]


class TrainingState:
    def __init__(self, start: HmdNet, hardware: Hardware) -> None:
        self.model = copy.deepcopy(start).to(hardware.device).to(memory_format=torch.channels_last).train()
        self.average = copy.deepcopy(self.model).eval()
        self.best = copy.deepcopy(self.average)
        self.optimizer = _optimizer(self.model)
        self.scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == torch.float16)
        self.history: list[Metrics] = []  # of each finished epoch

    def save(self, file: Path) -> None:
        tensors = self._networks().state_dict()
        for name, weight in self.model.named_parameters():
            tensors |= {f"optimizer/{name}/{key}": value for key, value in self.optimizer.state[weight].items()}
        notes = json.dumps({"history": self.history, "scaler": self.scaler.state_dict()})
        plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        write_atomically(file, [save(plain, {"hmdnet": notes})])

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
        self.history = notes["history"]

    def _networks(self) -> nn.Module:
        return nn.ModuleDict({"model": self.model, "average": self.average, "best": self.best})


def saved_history(file: Path) -> list[Metrics]:
    return _notes(file)["history"] if file.exists() else []


def _notes(file: Path) -> dict[str, Any]:
    with safe_open(file, "pt") as opened:
        return json.loads(opened.metadata()["hmdnet"])


def _optimizer(model: nn.Module) -> torch.optim.Optimizer:
    kernels = [weight for weight in model.parameters() if weight.ndim > 1]
    scales_and_biases = [weight for weight in model.parameters() if weight.ndim == 1]
    groups = [{"params": kernels, "weight_decay": _WEIGHT_DECAY}, {"params": scales_and_biases, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
