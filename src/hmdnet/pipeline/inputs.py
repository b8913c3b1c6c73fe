"""Keeping lineage true. DVC notes a stage's params and inputs when it ends, whatever they were when it began."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.fingerprints import stage_fingerprint
from hmdnet.pipeline.graph import Declaration, read_graph, upstream
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.records import Record
from hmdnet.runtime.files import sync_path


@contextmanager
def steady_inputs(name: str, params: Params) -> Iterator[Declaration]:
    """Fail the stage, so that DVC notes nothing, unless its outputs came from what DVC is about to note."""
    values = params.flat()
    graph = read_graph(values)
    stage = graph[name]
    _require_current(stage, upstream(graph, name), params)
    before = _stamps(stage.deps)
    yield stage

    try:
        edited = _difference(stage.own(values), stage.own(Params.load(paths.PARAMS).flat()))
    except HmdnetError as error:
        edited = f"{paths.PARAMS} was edited, and is not valid now ({error})"
    after = _stamps(stage.deps)
    touched = next((f"{file} changed" for file in before | after if before.get(file) != after.get(file)), None)
    if change := edited or touched:
        raise HmdnetError(
            f"while {name} ran, {change}, so its result was not kept. Run `dvc repro` again. "
            "If you undo the change first, no training is repeated."
        )
    # Or a power cut could leave a dvc.lock that vouches for files which never reached the disk.
    for path in {*map(Path, _stamps(stage.outs)), *stage.outs, *(out.parent for out in stage.outs)}:
        sync_path(path)


def _require_current(stage: Declaration, earlier: list[Declaration], params: Params) -> None:
    for other in reversed(earlier):
        if (record := Record.load(other.name)) and (change := _difference(record.params, other.own(params.flat()))):
            raise HmdnetError(
                f"since {other.name} ran, {change}. Run `dvc repro`, "
                f"or, if that skips the stage, `dvc repro --force --single-item {other.name}`."
            )
    noted = paths.CODE / stage.name
    if noted.exists() and noted.read_text() != stage_fingerprint(stage.name, params):
        raise HmdnetError(f"the code or the inputs of {stage.name} changed after preflight. Run `dvc repro` again.")


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    changed = (key for key in old | new if old.get(key) != new.get(key))
    return next((f"{key} went from {old.get(key)} to {new.get(key)} in {paths.PARAMS}" for key in changed), None)


def _stamps(roots: tuple[Path, ...]) -> dict[str, tuple[int, int]]:
    """The size and time of every file at or under the roots."""
    files = [str(root) for root in roots if root.is_file()]
    for root in roots:
        files += (f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names if name != ".DS_Store")
    stats = ((file, os.lstat(file)) for file in files)
    return {file: (stat.st_size, stat.st_mtime_ns) for file, stat in stats}
