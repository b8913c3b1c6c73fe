"""What every stage script runs inside: its turn, an end with DVC's, and errors without tracebacks."""

import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from hmdnet.errors import exit_on_error
from hmdnet.pipeline import paths
from hmdnet.processes.lifetime import end_with_dvc
from hmdnet.processes.turns import take_turn_for

TRY_AGAIN = os.EX_TEMPFAIL  # the exit status of a stage that may succeed with nothing changed


@contextmanager
def script() -> Iterator[None]:
    # Under any other method, a library's lock has a name in the system, which the exit below would leave behind.
    multiprocessing.set_start_method("fork", force=True)
    with exit_on_error(TRY_AGAIN):
        take_turn_for(end_with_dvc(), paths.turn_file(), partial(print, flush=True))
        yield
    # Everything is written and closed, and taking torch and MLflow apart would cost each stage another second.
    sys.stdout.flush()
    os._exit(0)
