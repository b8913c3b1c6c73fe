"""The settings that a sweep tries, as typed on the command line."""

import difflib
import json
import math
import shutil
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Params, edit_params

MAX_EXPERIMENTS = 200
_NOT_SWEPT = ("gate.", "promote.")  # which come after the benchmark

Changes = dict[str, Any]


def parse_grid(typed: list[str], params_file: Path) -> list[Changes]:
    """Every combination of `KEY=VALUE,VALUE...`. All are checked now, rather than hours into the sweep."""
    known = [key for key in Params.load(params_file).flat() if not key.startswith(_NOT_SWEPT)]
    axes: dict[str, list[Any]] = {}
    for setting in typed:
        key, equals, values = (part.strip() for part in setting.partition("="))
        if not equals:
            raise HmdnetError(f"{key}: give a setting and its values, with commas between them and no spaces: KEY=A,B")
        if key in axes:
            raise HmdnetError(f"{key} is given twice. Give its values together, as in {key}=A,B.")
        if key not in known:
            meant = "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(key, known, n=1))
            raise HmdnetError(f"{key} is not a setting in {paths.PARAMS} that a sweep can change.{meant}")
        axes[key] = _parse_values(key, values)
    if (count := math.prod(map(len, axes.values()))) > MAX_EXPERIMENTS:
        raise HmdnetError(f"these settings make {count} experiments, and a sweep takes at most {MAX_EXPERIMENTS}")
    grid = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    all_params = [_changed_params(changes, params_file) for changes in grid]
    for key in (key for key, values in axes.items() if len(values) > 1):
        if all(reasons := [params.why_unused(key) for params in all_params]):
            raise HmdnetError(f"{key} would change nothing, since {reasons[0]}")
    return grid


def describe_changes(changes: Changes) -> str:
    def spell(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return " ".join(f"{key}={spell(value)}" for key, value in changes.items())


def _parse_values(key: str, typed: str) -> list[Any]:
    try:
        values = YAML(typ="safe").load(f"[{typed}]")
        json.dumps(values)
    except YAMLError, TypeError:
        values = None
    if not isinstance(values, list) or not values:
        raise HmdnetError(f"{key}={typed}: give values as in params.yaml, with commas between them: {key}=A,B")
    return [value for place, value in enumerate(values) if value not in values[:place]]


def _changed_params(changes: Changes, params_file: Path) -> Params:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(shutil.copy(params_file, scratch))
        edit_params(file, changes)
        try:
            return Params.load(file)
        except HmdnetError as error:
            raise HmdnetError(str(error).replace(str(file), f"with {describe_changes(changes)}")) from None
