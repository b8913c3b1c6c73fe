"""`hmdnet agent`."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from hmdnet.cli.service import read_config, start_logging
from hmdnet.edge.agent import Agent


def run(config_file: Path, once: bool) -> int:
    config = read_config(config_file)
    start_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    agent = Agent(config)
    if once:
        return 0 if agent.run_once() else 1
    with suppress(KeyboardInterrupt):
        agent.run()
    # The worker may be deep in native code, which Python's own shutdown would pull the ground from under.
    os._exit(0)
