"""Copying stages' records to MLflow: a parent run for each pass, and a child for each stage.

The work never waits for MLflow. Copying twice does no harm, so whatever an outage held up is simply copied later.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric

from hmdnet.errors import HmdnetError, TransientError
from hmdnet.pipeline.abandoned import HEARTBEAT_SECONDS, close_abandoned, signs_of_life
from hmdnet.pipeline.git import git_tags
from hmdnet.pipeline.passes import Pass
from hmdnet.pipeline.records import Record
from hmdnet.pipeline.tracking import Run, experiment_id, plain_errors

_RECORD_TAG = "record"  # our own id of a stage or pass, which it has even while MLflow is down


class Mirror:
    def __init__(self, client: MlflowClient, experiment: str, this_pass: Pass, record: Record) -> None:
        self._client, self._experiment_name, self._pass, self._record = client, experiment, this_pass, record
        self._epochs_copied = 0
        self._news = threading.Event()
        self._copying = threading.Lock()
        self._ended = self._warned = False

    @cached_property
    def parent(self) -> Run:
        if found := self._find(self._pass.id):
            return found[0]
        close_abandoned(self._client, has_turn=True)
        name = datetime.fromtimestamp(self._pass.started / 1000).strftime("pass %Y-%m-%d %H:%M:%S")
        tags = {_RECORD_TAG: self._pass.id, **git_tags(), **signs_of_life()}
        return Run.create(self._client, self._experiment, name, tags, self._pass.started)

    @cached_property
    def _own_run(self) -> Run:
        return self._run_of(self._record)[0]

    @cached_property
    def _experiment(self) -> str:
        return experiment_id(self._client, self._experiment_name)

    def run(self) -> Run:
        """For the stages that cannot work without MLflow."""
        self._update("RUNNING")
        return self._own_run

    def notify(self) -> None:
        self._news.set()

    @contextmanager
    def following(self) -> Iterator[None]:
        """Keep the stage's run up to date from another thread. A refusal stops the stage at once; an outage never."""
        try:
            with self._tolerating(TransientError):
                self._update("RUNNING")
            threading.Thread(target=self._follow, daemon=True).start()
            yield
        except BaseException as error:
            with suppress(HmdnetError, OSError):  # which would hide the first error
                self._update("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        with self._tolerating(HmdnetError, OSError):
            self._update("FINISHED")

    def catch_up(self, record: Record) -> str:
        """The id of an earlier stage's run, which is completed first if it went to another store or met an outage."""
        run, status = self._run_of(record)
        if status != "FINISHED":
            _copy(record, run, "FINISHED", epochs_copied=0)
        return run.id

    def _follow(self) -> None:
        while True:
            self._news.wait(HEARTBEAT_SECONDS)
            self._news.clear()
            with self._tolerating(HmdnetError, OSError):
                self._update("RUNNING")

    def _update(self, status: str) -> None:
        with self._copying, plain_errors():
            if self._ended:
                return
            self._ended = status != "RUNNING"
            self._epochs_copied = _copy(self._record, self._own_run, status, self._epochs_copied)
            data = {key: tag for key, tag in dict(self._record.tags).items() if key.startswith("data.")}
            self.parent.log(tags=data | signs_of_life())
            _set_status(self.parent, status, self._record.ended)

    def _run_of(self, record: Record) -> tuple[Run, str]:
        if found := self._find(record.id):
            return found
        tags = {_RECORD_TAG: record.id, "mlflow.parentRunId": self.parent.id, "stage": record.stage, **signs_of_life()}
        return Run.create(self._client, self._experiment, record.stage, tags, record.started), "RUNNING"

    def _find(self, record_id: str) -> tuple[Run, str] | None:
        for run in self._client.search_runs([self._experiment], f"tags.{_RECORD_TAG} = '{record_id}'"):
            return Run(self._client, run.info.run_id), run.info.status
        return None

    @contextmanager
    def _tolerating(self, *kinds: type[Exception]) -> Iterator[None]:
        try:
            yield
        except kinds as error:
            if not self._warned:
                print(f"note: going on without MLflow, and logging to it later. {error}", file=sys.stderr, flush=True)
            self._warned = True


def _copy(record: Record, run: Run, status: str, epochs_copied: int) -> int:
    """Returns the number of epochs now copied. A point's time comes from the record, so MLflow knows a repeat."""
    epochs, points, moment = list(record.epochs), [], record.started
    for step, epoch in enumerate(epochs, 1):
        moment += round(1000 * epoch["seconds"])
        points += [Metric(key, value, moment, step) for key, value in epoch.items() if step > epochs_copied]
    if record.ended:
        points += [Metric(key, value, record.ended, 0) for key, value in record.metrics.items()]
    run.log(points, record.params, record.tags | signs_of_life())
    if status == "FINISHED":
        for file in filter(Path.exists, map(Path, record.files)):  # a clone need not have pulled them all
            run.attach(file)
    _set_status(run, status, record.ended)
    return len(epochs)


def _set_status(run: Run, status: str, ended: int | None) -> None:
    if status == "RUNNING":
        run.client.update_run(run.id, status=status)
    else:
        run.client.set_terminated(run.id, status, ended)
