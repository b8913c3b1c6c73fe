"""Keeping a workspace's MLflow files with it when it is moved or copied. MLflow records their absolute paths."""

import sqlite3
from contextlib import closing
from pathlib import Path

from hmdnet.registry.address import LOCAL_ARTIFACTS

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
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for name, old in connection.execute("SELECT name, artifact_location FROM experiments").fetchall():
            folder = artifact_folder(database, name)
            if (
                old.startswith("file:")
                and old.endswith(f"/{LOCAL_ARTIFACTS}/{name}")
                and old != folder.as_uri()
                and folder.is_dir()
            ):
                for table, column in _PATH_COLUMNS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": old, "new": folder.as_uri()},
                    )
