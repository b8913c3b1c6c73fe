"""Where MLflow is, and which registered model is meant."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from hmdnet.errors import HmdnetError

CHAMPION = "champion"
BUNDLE_FOLDER = "bundle"  # inside a model version's artifacts
SQLITE = "sqlite:///"


@dataclass(frozen=True)
class ModelUri:
    name: str
    alias: str | None = None
    version: str | None = None

    @classmethod
    def parse(cls, text: str) -> ModelUri:
        match = re.fullmatch(r"models:/([^/]+?)(?:@([\w-]+)|/(\d+))", text)
        if not match:
            raise HmdnetError(f"{text}: write a registered model as models:/NAME@ALIAS or models:/NAME/VERSION")
        return cls(*match.groups())

    def __str__(self) -> str:
        return f"models:/{self.name}@{self.alias}" if self.alias else f"models:/{self.name}/{self.version}"


def tracking_uri() -> str:
    """MLFLOW_TRACKING_URI, or else the mlflow.db of the workspace that holds the current folder."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return os.environ["MLFLOW_TRACKING_URI"]
    # `dvc exp run --temp` works in a copy, and names the real workspace in DVC_ROOT.
    start = Path(os.environ.get("DVC_ROOT", ".")).resolve()
    workspace = next((folder for folder in (start, *start.parents) if (folder / "dvc.yaml").exists()), start)
    return f"{SQLITE}{workspace / 'mlflow.db'}"


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "", text)
