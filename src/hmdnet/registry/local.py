"""A registry in a local SQLite file. MLflow's client is not in the base install, and takes seconds to import."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import LOCAL_ARTIFACTS, ModelUri, Version

_OF_VERSION = "WHERE name = ? AND version = ?"


class Database:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise HmdnetError(
                f"there is no model registry at {path}. Run this in a workspace after `dvc repro`, "
                "or set MLFLOW_TRACKING_URI."
            )
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def resolve(self, uri: ModelUri) -> Version | None:
        """The version that the URI stands for now, if any."""
        if uri.alias:
            query = "SELECT version FROM registered_model_aliases WHERE name = ? AND alias = ?"
        else:
            query = f"SELECT version FROM model_versions {_OF_VERSION} AND current_stage != 'Deleted_Internal'"
        for (number,) in self._rows(query, uri.name, uri.alias or uri.version):
            tags = self._rows(f"SELECT key, value FROM model_version_tags {_OF_VERSION}", uri.name, number)
            return Version(uri.name, str(number), dict(tags))
        return None

    def read(self, version: Version, path: str) -> bytes:
        query = f"SELECT storage_location FROM model_versions {_OF_VERSION}"
        ((location,),) = self._rows(query, version.name, version.number)
        if location.startswith("file:"):
            location = unquote(urlparse(location).path)
        if not Path(location).is_absolute():
            raise HmdnetError(f"{version} is kept by a server. Set MLFLOW_TRACKING_URI to its address.")
        # The path is from before any move of the workspace, and the files move with it.
        beside = self._path.with_name(LOCAL_ARTIFACTS) / location.rpartition(f"/{LOCAL_ARTIFACTS}/")[2]
        return Path(beside if beside.is_dir() else location, path).read_bytes()

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            with closing(sqlite3.connect(f"{self._path.resolve().as_uri()}?mode=ro", uri=True)) as database:
                return database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise HmdnetError(f"{self}: cannot be read as an MLflow database ({error})") from None
