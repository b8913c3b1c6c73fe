"""`hmdnet agent`."""

import logging
import os
import signal
from contextlib import suppress
from pathlib import Path

from hmdnet.edge.agent import Agent
from hmdnet.edge.config import AgentConfig


def run(config_file: Path, once: bool) -> int:
    config = AgentConfig.parse(config_file.read_text(encoding="utf-8-sig", errors="replace"), config_file)
    # Only our own messages: a library's may quote a request.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.CRITICAL)
    logging.getLogger("hmdnet").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    agent = Agent(config)
    if once:
        return 0 if agent.run_once() else 1
    with suppress(KeyboardInterrupt):
        agent.run()
    # The worker may be deep in native code, which Python's own shutdown would pull the ground from under.
    os._exit(0)
