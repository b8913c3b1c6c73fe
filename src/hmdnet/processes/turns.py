"""Taking turns: of all the runs of a workspace, a person's and the flows', one goes at a time, from start to end.

The turn is a lock on a file, which the kernel frees when its holder dies. The file names the process that it is held
for, and all that descend from that process share it.
"""

import fcntl
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import psutil

from hmdnet.processes.lifetime import wait_for_end


@contextmanager
def turn(path: Path, say: Callable[[str], None]) -> Iterator[None]:
    with _open(path) as file:
        _acquire(file, psutil.Process(), say)
        yield


@contextmanager
def turn_if_free(path: Path) -> Iterator[bool]:
    with _open(path) as file:
        yield _try(file)


def take_turn_for(owner: psutil.Process, path: Path, say: Callable[[str], None]) -> None:
    """Hold the turn until `owner` ends. `dvc` holds no lock of ours between two stages, so a keeper process does."""
    with _open(path) as file:
        if _acquire(file, owner, say):
            silent = subprocess.DEVNULL
            keeper = [sys.executable, "-m", __name__, str(owner.pid)]
            subprocess.Popen(keeper, pass_fds=[file.fileno()], stdin=silent, stdout=silent, stderr=silent)


def _open(path: Path) -> TextIO:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    return path.open("a+")


def _try(file: TextIO) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        file.truncate(0)
        return True
    return False


def _acquire(file: TextIO, owner: psutil.Process, say: Callable[[str], None]) -> bool:
    """Returns False if the turn was the owner's already."""
    if not _try(file):
        file.seek(0)
        holder = file.read()
        if holder in (str(process.pid) for process in (owner, *owner.parents())):
            return False
        if holder:
            say(f"waiting for another run in this workspace to end (process {holder})")
        fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
    file.write(str(owner.pid))
    file.flush()
    return True


if __name__ == "__main__":
    wait_for_end(psutil.Process(int(sys.argv[1])))
