"""Runs `hmdnet ARGUMENTS...` and kills it with SIGKILL just before its Nth change under FOLDER. Valid on Python 3.8.

python die_at_step.py N FOLDER ARGUMENTS...
"""

import os
import signal
import sys
from pathlib import Path

from hmdnet.cli.main import main

steps_left, folder = int(sys.argv.pop(1)), sys.argv.pop(1)


def count(event, arguments):
    global steps_left  # noqa: PLW0603
    if event == "os.mkdir" and Path(arguments[0]).exists():
        return
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event in ("os.rename", "os.symlink", "os.mkdir", "shutil.rmtree", "os.rmdir")) and folder in str(
        arguments
    ):
        steps_left -= 1
        if steps_left == 0:
            os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(count)
main()
