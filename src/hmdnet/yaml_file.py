"""YAML files that people wrote."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hmdnet.errors import HmdnetError
from hmdnet.text import read_text


def read_yaml(path: Path) -> dict[str, Any]:
    """Read YAML 1.2, as DVC does: `1e-3` is a number and `no` is a word."""
    try:
        content = YAML(typ="safe", pure=True).load(read_text(path))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path} line {mark.line + 1}" if mark else str(path)
        raise HmdnetError(f"{place}: not valid YAML: {getattr(error, 'problem', error)}") from None
    if not isinstance(content, dict):
        raise HmdnetError(f"{path}: expected lines of the form `key: value`")
    return content
