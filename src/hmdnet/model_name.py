"""The registered model that a command means when it is given none."""

from __future__ import annotations

import re

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import NAME_PATTERN, workspace_root

_DEFAULT = "hmdnet"


def model_name(given: str | None, has_pipeline: bool) -> str:
    params = workspace_root() / "params.yaml"
    if given is None and has_pipeline and params.exists():
        from hmdnet.yaml_file import read_yaml  # noqa: PLC0415 - not in the base install

        # The one key alone, as a half-edited setting elsewhere must not stand in the way of a rollback.
        promote = read_yaml(params).get("promote")
        given = str(promote.get("name")) if isinstance(promote, dict) else None
    if given is not None and not re.fullmatch(NAME_PATTERN, given):
        raise HmdnetError(f"{given!r} is not a model's name: those have only letters, digits, `_`, `.` and `-`")
    return given or _DEFAULT
