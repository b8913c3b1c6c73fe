"""What the commands that run as services on a device have in common."""

import logging
from pathlib import Path

from pydantic import ConfigDict

from hmdnet.edge.config import AgentConfig, Cameras
from hmdnet.runtime.documents import Document


class _AnyKeys(Document):
    model_config = ConfigDict(extra="allow")


def read_config(file: Path) -> AgentConfig:
    return AgentConfig.parse(_text(file), file)


def read_cameras(file: Path) -> Cameras:
    """An agent's config, or a file that has nothing but cameras."""
    text = _text(file)
    has_only_cameras = _AnyKeys.parse(text, file).model_fields_set <= Cameras.model_fields.keys()
    return (Cameras if has_only_cameras else AgentConfig).parse(text, file)


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def start_logging() -> None:
    """Only our own messages: a library's may quote a request."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.CRITICAL)
    logging.getLogger("hmdnet").setLevel(logging.INFO)
