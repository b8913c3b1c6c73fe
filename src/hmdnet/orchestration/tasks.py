"""The steps of a retrain, as Prefect tasks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from prefect import State, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.states import Completed

from hmdnet.errors import HmdnetError
from hmdnet.orchestration.clone import Clone
from hmdnet.orchestration.form import Form
from hmdnet.orchestration.summary import Summary
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Params, edit_params
from hmdnet.pipeline.records import Record
from hmdnet.pipeline.tracking import connect, experiment_id
from hmdnet.processes.turns import turn


def _is_transient(_task: object, _run: object, state: State[Any]) -> bool:
    return bool(getattr(state.data, "transient", False))


def _without_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], HmdnetError):
        record.exc_info = None
    return True


for _logger in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_logger).addFilter(_without_traceback)

# DVC decides what is cached.
step = partial(
    task, cache_policy=NO_CACHE, retries=3, retry_delay_seconds=[10.0, 60.0, 300.0], retry_condition_fn=_is_transient
)


@contextmanager
def own_clone() -> Iterator[Clone]:
    """Waits for a person's `dvc repro` to end, and holds off the next one."""
    with turn(paths.turn_file(), get_run_logger().info):
        yield Clone(paths.require_workspace())


@step
def prepare(clone: Clone, form: Form) -> dict[str, Any]:
    """Returns what the form changed in params.yaml."""
    clone.reset()
    if edits := clone.ignored_edits():
        get_run_logger().warning("Using the last commit, without the changes to %s", ", ".join(edits))
    file = clone.root / paths.PARAMS
    if changes := form.changes(Params.load(file)):
        edit_params(file, changes)
    for dataset in Params.load(file).data.parts:
        clone.take_data(dataset)
    return changes


def run_stages(clone: Clone, names: list[str]) -> None:
    for name in names:
        _stage.with_options(name=name, task_run_name=name)(clone, name)


@step
def _stage(clone: Clone, name: str) -> State[Any]:
    return Completed() if clone.run_stage(name, get_run_logger().info) else Completed(name="Cached")


@step
def is_data_new(clone: Clone) -> bool:
    """Whether ingest read other data than the last whole pass over the same source did, whoever ran that."""
    params, ingested = Params.load(clone.root / paths.PARAMS), Record.load("ingest", clone.root)
    assert ingested
    with connect() as client:
        passes = client.search_runs([experiment_id(client, params.promote.name)], "tags.`run.report` LIKE '%'")
    same_source = (run for run in passes if Path(run.data.params["data.source"]) == params.data.source)
    return next((run.data.tags["data.sha256"] for run in same_source), None) != ingested.tags["data.sha256"]


def finish(clone: Clone, changes: dict[str, Any]) -> State[Any]:
    """The results are published first, so that a remote which is down cannot hide them."""
    summary = record(clone, changes)
    push(clone)
    return Completed(name=summary.verdict.outcome.capitalize(), message=summary.verdict.headline())


@step
def record(clone: Clone, changes: dict[str, Any]) -> Summary:
    experiment = f"retrain-{str(flow_run.id)[:8]}"
    clone.save_experiment(experiment)
    summary = Summary.read(clone, experiment, changes)
    create_markdown_artifact(summary.markdown(), key="retrain", description="The results and the gate's verdict")
    return summary


@step
def push(clone: Clone) -> State[Any]:
    return Completed() if clone.push() else Completed(name="Skipped", message="DVC has no default remote")
