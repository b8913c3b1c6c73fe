"""Ending a stage with the `dvc` that started it. Left alone it would train on, beside the next run."""

import os
import signal
import threading
import time

import psutil

GRACE_SECONDS = 10  # from being asked to end to being ended
_LOOK_SECONDS = 0.2


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_end(process: psutil.Process) -> None:
    while is_alive(process):
        time.sleep(_LOOK_SECONDS)


def stop_on_signals() -> None:
    """Have every polite request to end raise KeyboardInterrupt, once, so that cleaning up is not itself cut short."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, stop)


def end_with_dvc() -> psutil.Process:
    """Returns the process that drives this pass of the pipeline: `dvc`, or a script that was started by hand."""
    stop_on_signals()
    if "DVC_STAGE" not in os.environ:
        return psutil.Process()
    parent = psutil.Process(os.getppid())
    # `dvc` may have died while this process was starting. Whoever adopts orphans is in another process group.
    if os.getpgid(parent.pid) != os.getpgrp():
        raise KeyboardInterrupt

    def watch() -> None:
        wait_for_end(parent)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return parent
