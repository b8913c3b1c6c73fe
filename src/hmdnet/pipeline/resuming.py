"""The folder in which a training stage keeps its job between attempts.

It is no DVC output: DVC deletes those before a stage, and keeps `persist` ones even after their params changed.
"""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError

from hmdnet.data.store import Store
from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.stage import Stage
from hmdnet.runtime.files import file_sha256
from hmdnet.training.job import STATE, Job
from hmdnet.training.state import saved_history

_FINISHED = "finished"


def job_folder(current: Stage, store: Store, prepare: Callable[[], Job]) -> Path:
    """The folder of an attempt at the same params, code and inputs, or else a new one."""
    files = [file_sha256(dep) for dep in current.declaration.deps if dep.is_file()]
    key = hashlib.sha256(json.dumps([current.record.params, store.digest, files]).encode()).hexdigest()
    folder = paths.RESUME / current.record.stage / key[:16]
    if not _can_resume(folder):
        shutil.rmtree(folder.parent, ignore_errors=True)
        prepare().save(folder)
    (folder / _FINISHED).unlink(missing_ok=True)
    return folder


def mark_finished(folder: Path) -> None:
    """The job is kept, since the run may yet die before DVC has noted the result."""
    (folder / _FINISHED).touch()


def _can_resume(folder: Path) -> bool:
    noted = paths.LOCK.stat().st_mtime_ns if paths.LOCK.exists() else 0
    if (folder / _FINISHED).exists() and (folder / _FINISHED).stat().st_mtime_ns < noted:
        return False  # DVC has the result, so this run was forced
    try:
        Job.load(folder)
        saved_history(folder / STATE)
    except OSError, ValueError, HmdnetError, SafetensorError:
        return False
    return True
