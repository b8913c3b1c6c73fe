"""Where MLflow is, and which registered model is meant."""

from __future__ import annotations

import fcntl
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hmdnet.errors import HmdnetError

CHAMPION = "champion"
LOCAL_DEVICE = "local"
CANARY = "canary"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"  # of models and devices: safe in a URI, a filter and a file name
BUNDLE_TAG = "bundle.sha256"
BUNDLE_FOLDER = "bundle"  # inside a model version's artifacts
CHECKPOINT_TAG = "checkpoint.sha256"
CHECKPOINT_FILE = "checkpoint.safetensors"  # likewise
LOCAL_ARTIFACTS = "mlruns"  # beside a local database
STATE_FOLDER = ".hmdnet"  # in a workspace: what belongs to this machine alone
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


@dataclass(frozen=True)
class Version:
    name: str
    number: str
    tags: dict[str, str]

    def __str__(self) -> str:
        return f"version {self.number} of {self.name}"


def is_server(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def workspace_root() -> Path:
    """The workspace that holds the current folder, or else that folder."""
    # `dvc exp run --temp` works in a copy, and names the real workspace in DVC_ROOT.
    start = Path(os.environ.get("DVC_ROOT", ".")).resolve()
    return next((folder for folder in (start, *start.parents) if (folder / "dvc.yaml").exists()), start)


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{workspace_root() / 'mlflow.db'}"


def own_server_file() -> Path:
    """Holds the address at which `hmdnet up` serves the workspace's database, and is locked while it does."""
    return workspace_root() / STATE_FOLDER / "mlflow-address"


def server_address() -> str | None:
    """Where devices and browsers reach the tracking store, if anywhere."""
    if is_server(tracking_uri()):
        return tracking_uri()
    with suppress(FileNotFoundError), own_server_file().open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            address, _, database = file.read().partition(" ")
            return address if database == tracking_uri() else None
    return None


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "", text)
