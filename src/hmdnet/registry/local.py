"""A registry in a local SQLite file. MLflow's client is not in the base install, and takes seconds to import."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlparse

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import BUNDLE_FOLDER, ModelUri

_LIVE_VERSION = "FROM model_versions WHERE name = ? AND version = ? AND current_stage != 'Deleted_Internal'"


class Database:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise HmdnetError(
                f"there is no model registry at {path}. Run this in a workspace after `dvc repro`, "
                "or set MLFLOW_TRACKING_URI."
            )
        self._path = path

    def resolve(self, uri: ModelUri) -> str:
        """The version that the URI stands for now."""
        if uri.alias:
            version = self._value(
                "SELECT version FROM registered_model_aliases WHERE name = ? AND alias = ?", uri.name, uri.alias
            )
        else:
            version = self._value(f"SELECT version {_LIVE_VERSION}", uri.name, uri.version)
        if version is None:
            raise HmdnetError(f"{uri} is not in {self._path}. The report of `dvc repro` names what it registered.")
        return version

    def read(self, name: str, version: str, file: str) -> bytes:
        location = self._value(f"SELECT storage_location {_LIVE_VERSION}", name, version) or ""
        if location.startswith("file:"):
            location = unquote(urlparse(location).path)
        if not Path(location).is_absolute():
            raise HmdnetError(
                f"version {version} of {name} is kept by a server. Set MLFLOW_TRACKING_URI to its address."
            )
        return Path(location, BUNDLE_FOLDER, file).read_bytes()

    def _value(self, query: str, *values: str | None) -> str | None:
        try:
            with closing(sqlite3.connect(f"{self._path.resolve().as_uri()}?mode=ro", uri=True)) as database:
                row = database.execute(query, values).fetchone()
        except sqlite3.Error as error:
            raise HmdnetError(f"{self._path}: cannot be read as an MLflow database ({error})") from None
        return str(row[0]) if row else None
