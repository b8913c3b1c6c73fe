"""DVC takes a lock for live while any process has its holder's id. After a power cut, another often does."""

import fcntl
import json
from pathlib import Path
from typing import Any

import psutil

_LOCKS = Path(".dvc/tmp/rwlock")


def clear_stale_locks() -> None:
    with _LOCKS.with_suffix(".lock").open("a") as guard:  # which DVC holds while it edits the file
        fcntl.flock(guard, fcntl.LOCK_EX)
        locks = json.loads(_LOCKS.read_bytes())
        readers = {path: list(filter(_is_held, holders)) for path, holders in locks.get("read", {}).items()}
        live = {
            "read": {path: holders for path, holders in readers.items() if holders},
            "write": {path: holder for path, holder in locks.get("write", {}).items() if _is_held(holder)},
        }
        _LOCKS.write_text(json.dumps(live))


def _is_held(holder: dict[str, Any]) -> bool:
    try:
        arguments = psutil.Process(holder["pid"]).cmdline()
    except psutil.Error:
        return False
    return bool(arguments) and holder["cmd"].endswith(arguments[-1])
