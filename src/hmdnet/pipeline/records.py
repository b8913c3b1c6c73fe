"""What a stage logged, kept among its DVC outputs, so that it survives the cache and reaches other clones."""

from __future__ import annotations

import csv
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from hmdnet.pipeline import paths


@dataclass
class Record:
    stage: str
    run_id: str
    params: dict[str, Any]
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    epochs: list[dict[str, float]] = field(default_factory=list)

    @classmethod
    def load(cls, stage: str) -> Record | None:
        file = paths.LOGS / stage / "run.json"
        return cls(**json.loads(file.read_bytes())) if file.exists() else None

    def save(self) -> None:
        """Also writes the files that `dvc metrics` and `dvc plots` read."""
        folder = paths.LOGS / self.stage
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "run.json").write_text(json.dumps(asdict(self)))
        (folder / "metrics.json").write_text(json.dumps(self.metrics, indent=2))
        if self.epochs:
            with (folder / "epochs.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, ["epoch", *self.epochs[0]])
                writer.writeheader()
                writer.writerows({"epoch": epoch, **row} for epoch, row in enumerate(self.epochs, 1))
