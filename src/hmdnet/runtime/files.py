"""Writes that a power cut leaves either whole or undone."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import Iterable


def write_atomically(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    partial = _partial(path)
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or (str(path) if error.errno else None)
        raise
    finally:
        partial.unlink(missing_ok=True)
    sync_path(path.parent)


def link_atomically(link: Path, target: Path) -> None:
    partial = _partial(link)
    partial.unlink(missing_ok=True)
    partial.symlink_to(os.path.relpath(target, link.parent))
    partial.replace(link)
    sync_path(link.parent)


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def file_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _partial(path: Path) -> Path:
    """Always the same name, so that what a killed writer leaves does not pile up."""
    return path.with_name(f".{path.name}.partial")
