"""What the commands that run as services on a device have in common."""

import logging
from pathlib import Path

from hmdnet.edge.config import AgentConfig


def read_config(file: Path) -> AgentConfig:
    return AgentConfig.parse(file.read_text(encoding="utf-8-sig", errors="replace"), file)


def start_logging() -> None:
    """Only our own messages: a library's may quote a request."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.CRITICAL)
    logging.getLogger("hmdnet").setLevel(logging.INFO)
