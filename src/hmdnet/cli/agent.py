"""`hmdnet agent`."""

import logging
from pathlib import Path

from hmdnet.edge.agent import Agent
from hmdnet.edge.config import AgentConfig


def run(config_file: Path, once: bool) -> int:
    config = AgentConfig.parse(config_file.read_text(encoding="utf-8-sig", errors="replace"), config_file)
    # Only our own messages: a library's may quote a request.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.CRITICAL)
    logging.getLogger("hmdnet").setLevel(logging.INFO)
    return 0 if Agent(config).run(once) else 1
