"""Keeping a workspace's MLflow files usable when it is moved, copied or served. MLflow records where they were."""

import sqlite3
from contextlib import closing
from pathlib import Path

from hmdnet.registry.address import LOCAL_ARTIFACTS

SERVED_ARTIFACTS = "mlartifacts"  # beside the database, as MLflow's server has it by default
_PROXIED = "mlflow-artifacts:/"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def artifact_folder(database: Path, experiment: str) -> Path:
    return database.resolve().with_name(LOCAL_ARTIFACTS) / experiment


def relocate(database: Path) -> None:
    """Point each of our experiments, with its runs and versions, at its folder beside the database."""
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        experiments = connection.execute("SELECT name, artifact_location FROM experiments").fetchall()
    for name, old in experiments:
        folder = artifact_folder(database, name)
        ours = old.startswith("file:") and old.endswith(f"/{LOCAL_ARTIFACTS}/{name}")
        if ours and old != folder.as_uri() and folder.is_dir():
            _repoint(database, old, folder)


def adopt(database: Path, experiment: str, location: str) -> None:
    """Take over an experiment that was made through a server over this database, and so takes files only through it."""
    if location.startswith(_PROXIED):
        served = database.with_name(SERVED_ARTIFACTS) / location.removeprefix(_PROXIED)
        folder = artifact_folder(database, experiment)
        folder.parent.mkdir(exist_ok=True)
        if served.is_dir():
            served.rename(folder)
        _repoint(database, location, folder)


def _repoint(database: Path, old: str, folder: Path) -> None:
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, column in _PATH_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                {"old": old, "new": folder.as_uri()},
            )
