"""A checkpoint: one safetensors file, whose header holds the classes, anchors and layer widths as JSON."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from hmdnet.errors import HmdnetError
from hmdnet.models.network import Network
from hmdnet.models.widths import layer_widths, resize
from hmdnet.runtime.files import write_atomically

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    model: Network
    classes: tuple[str, ...]
    input_wh: tuple[int, int]

    def save(self, path: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "architecture": self.model.architecture,
            "classes": self.classes,
            "input_wh": self.input_wh,
            "anchors_wh": self.model.head.anchors_wh.tolist(),
            "widths": layer_widths(self.model),
        }
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.model.state_dict().items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        # A single key, since safetensors writes several in random order and DVC would see a changed file.
        write_atomically(path, [save(tensors, metadata={"hmdnet": json.dumps(description)})])

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        """The model comes on the CPU, in evaluation mode."""
        try:
            with safe_open(path, "pt") as file:
                description = json.loads((file.metadata() or {})["hmdnet"])
        except SafetensorError, KeyError:
            raise HmdnetError(f"{path}: not an hmdnet checkpoint, or a damaged one") from None
        if description["format_version"] > FORMAT_VERSION:
            raise HmdnetError(f"{path}: written by a newer hmdnet. Upgrade to open it.")
        model = Network(
            description["architecture"], len(description["classes"]), torch.tensor(description["anchors_wh"])
        )
        resize(model, description["widths"])
        model.load_state_dict(load_file(path))
        return cls(model.eval(), tuple(description["classes"]), tuple(description["input_wh"]))
