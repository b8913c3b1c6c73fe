"""Child processes that end, with all their descendants, when their parent does, even by kill -9.

Between the two stands a small process that reads a pipe. The kernel closes that pipe however the parent ends.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from hmdnet.processes.lifetime import GRACE_SECONDS, is_alive

_LOOK_SECONDS = 1


@contextmanager
def tethered(command: Sequence[object], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Takes Popen's options. The process has a session of its own, so that Ctrl-C reaches it only through us."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__, *map(str, command)],
        stdin=subprocess.PIPE,
        start_new_session=True,
        encoding="utf-8",
        errors="replace",
        **options,
    ) as process:
        assert process.stdin
        try:
            yield process
        finally:
            process.stdin.close()
            process.wait()


def _hold(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    over = threading.Event()

    def end_after(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    for wait in (child.wait, lambda: os.read(0, 1)):
        threading.Thread(target=end_after, args=[wait], daemon=True).start()

    # Noted as they appear: once the child is dead, its descendants can no longer be found.
    family: set[psutil.Process] = set()
    while True:
        ended = over.wait(_LOOK_SECONDS)
        family = set(filter(is_alive, family)) | set(psutil.Process().children(recursive=True))
        if ended:
            break
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with suppress(psutil.NoSuchProcess):
                stop(process)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(is_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.02)
    status = child.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(_hold(sys.argv[1:]))
