"""From a retrain's form to changes of params.yaml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Params
from hmdnet.registry.address import CHAMPION, ModelUri, workspace_root
from hmdnet.registry.current import open_registry


@dataclass(frozen=True)
class Form:
    """An empty field changes nothing."""

    data_source: str | None = None
    from_champion: bool = False
    base_epochs: int | None = None
    sparse_epochs: int | None = None
    finetune_epochs: int | None = None
    max_parameters: int | None = None
    max_gflops: float | None = None
    devices: list[str] | None = None

    def changes(self, params: Params) -> dict[str, Any]:
        changes: dict[str, Any] = {
            "data.source": _dataset(self.data_source),
            "train_base.start_from": _champion(params.promote.name) if self.from_champion else None,
            "train_base.epochs": self.base_epochs,
            "train_sparse.epochs": self.sparse_epochs,
            "finetune.epochs": self.finetune_epochs,
            "budget.parameters": self.max_parameters,
            "budget.gflops": self.max_gflops,
        }
        if changes["data.source"] and Path(changes["data.source"]) != params.data.source:
            # These name things inside the other source.
            changes |= {"data.merge": [], "data.backgrounds": [], "data.labels": [], "training.weights": {}}
        if names := [name for name in map(str.strip, self.devices or ()) if name]:
            gate = params.gate
            changes |= {
                "benchmark.devices": {name: params.benchmark.devices.get(name, "auto") for name in names},
                "gate.optional_devices": [name for name in gate.optional_devices if name in names],
                "gate.max_p95_ms_on": {name: limit for name, limit in gate.max_p95_ms_on.items() if name in names},
            }
        replaces_ratio = params.prune.ratio and (self.max_parameters or self.max_gflops)
        given = {key: value for key, value in changes.items() if value is not None}
        return given | ({"prune.ratio": None} if replaces_ratio else {})


def _dataset(typed: str | None) -> str | None:
    """By its name, or its path from the workspace or from the root."""
    if not typed or not typed.strip():
        return None
    path = Path(typed.strip())
    path = path.relative_to(workspace_root()) if path.is_relative_to(workspace_root()) else path
    if path != paths.SYNTHETIC and not path.is_relative_to(paths.RAW_DATA):
        path = paths.RAW_DATA / path
    if path.is_absolute() or ".." in path.parts:
        raise HmdnetError(f"data_source is {typed}, but must name a dataset in {workspace_root() / paths.RAW_DATA}")
    return str(path)


def _champion(name: str) -> int:
    """Its number, since the alias will move and the run's params must go on meaning the same."""
    version = open_registry().resolve(ModelUri(name, CHAMPION))
    if version is None:
        raise HmdnetError(f"{name} has no {CHAMPION} to start from. Retrain without from_champion.")
    return int(version.number)
