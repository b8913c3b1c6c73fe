"""Keeping a service's folder its own and small, and its disk from filling."""

from __future__ import annotations

import errno
import shutil
from pathlib import Path
from typing import Collection, ContextManager

from filelock import FileLock, Timeout

from hmdnet.errors import HmdnetError

RESERVE_BYTES = 100 << 20  # left for the rest of the system, and enough for a model


def claim(folder: Path, service: str) -> ContextManager[object]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / "lock").acquire(timeout=0)
    except Timeout:
        raise HmdnetError(f"{folder}: another {service} is using this folder") from None


def require_space(folder: Path, size: int = 0) -> None:
    free = shutil.disk_usage(folder).free
    if free < size + RESERVE_BYTES:
        message = f"only {free >> 20} MB are free, and {size + RESERVE_BYTES >> 20} MB are needed"
        raise OSError(errno.ENOSPC, message, str(folder))


def keep_only(folder: Path, names: Collection[str]) -> None:
    """Make the folder if it is missing, and delete all in it but `names`."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if path.name in names:
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
