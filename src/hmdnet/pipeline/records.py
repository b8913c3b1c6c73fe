"""What a stage logged. It is one of the stage's outputs, so it outlasts an outage and reaches other clones."""

import csv
import json
import time
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hmdnet.pipeline import paths


def now() -> int:
    """In milliseconds, as MLflow counts."""
    return int(time.time() * 1000)


@dataclass
class Record:
    stage: str
    params: dict[str, Any]
    tags: dict[str, str]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    started: int = field(default_factory=now)
    ended: int | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    epochs: list[dict[str, float]] = field(default_factory=list)
    gamma_counts: list[list[int]] = field(default_factory=list)  # a histogram for each epoch
    files: list[str] = field(default_factory=list)  # outputs that go to MLflow too

    @classmethod
    def load(cls, stage: str, root: Path = Path()) -> Record | None:
        file = root / paths.LOGS / stage / "run.json"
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
