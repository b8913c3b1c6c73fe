"""For each N on a line of stdin, runs `hmdnet ARGUMENTS...`, kills it with SIGKILL just before its Nth change under
FOLDER, and prints its exit status. Each run is a fork, as the imports take longer than the work. Valid on Python 3.8.

python die_at_step.py FOLDER ARGUMENTS...
"""

import os
import signal
import sys
from multiprocessing import get_context
from pathlib import Path

import hmdnet.cli.agent  # noqa: F401
from hmdnet.cli.main import main

folder = sys.argv.pop(1)


def run_until(steps_left):
    def count(event, arguments):
        nonlocal steps_left
        if event == "os.mkdir" and Path(arguments[0]).exists():
            return
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        changes = writes or event in ("os.rename", "os.symlink", "os.mkdir", "shutil.rmtree", "os.rmdir")
        if changes and folder in str(arguments):
            steps_left -= 1
            if steps_left == 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    main()


for line in sys.stdin:
    victim = get_context("fork").Process(target=run_until, args=[int(line)])
    victim.start()
    victim.join()
    print(victim.exitcode, flush=True)
