"""MLflow runs: a parent for each pass of the pipeline, and a child for each stage."""

from __future__ import annotations

import logging
import os
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.relocation import artifact_folder, relocate
from hmdnet.registry.address import SQLITE, tracking_uri, without_credentials


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str

    def log(
        self,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, str] | None = None,
        step: int = 0,
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            self.id,
            [Metric(key, value, now, step) for key, value in (metrics or {}).items()],
            [Param(key, str(value)) for key, value in (params or {}).items()],
            [RunTag(key, value) for key, value in (tags or {}).items()],
        )

    def attach(self, path: Path) -> None:
        if path.is_dir():
            self.client.log_artifacts(self.id, str(path), path.name)
        else:
            self.client.log_artifact(self.id, str(path))

    @contextmanager
    def running(self) -> Iterator[Run]:
        self.client.update_run(self.id, status="RUNNING")
        try:
            yield self
        except BaseException as error:
            with suppress(MlflowException):  # which would hide the first error
                self.client.set_terminated(self.id, "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        self.client.set_terminated(self.id, "FINISHED")

    def child(self, name: str) -> Run:
        experiment = self.client.get_run(self.id).info.experiment_id
        tags = {"mlflow.parentRunId": self.id, "stage": name, **git_tags()}
        return Run(self.client, self.client.create_run(experiment, run_name=name, tags=tags).info.run_id)


@contextmanager
def connect() -> Iterator[MlflowClient]:
    """A client whose failures end as a message."""
    # Left alone, the client retries a dead address for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "1")
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    uri = tracking_uri()
    try:
        client = MlflowClient(uri, uri)
        if uri.startswith(SQLITE):
            relocate(Path(uri.removeprefix(SQLITE)))
        yield client
    except MlflowException as error:
        raise HmdnetError(without_credentials(f"MLflow at {uri}: {error.message}")) from None


def current_pass(client: MlflowClient, experiment_name: str) -> Run:
    """The parent run. The first stage that runs opens it; `report`, or the next `dvc repro`, closes it."""
    experiment = _experiment(client, experiment_name)
    if paths.OPEN_PASS.exists() and has_run(client, run_id := paths.OPEN_PASS.read_text()):
        return Run(client, run_id)
    name = time.strftime("pass %Y-%m-%d %H:%M:%S")
    run = Run(client, client.create_run(experiment, run_name=name, tags=git_tags()).info.run_id)
    paths.BUILD.mkdir(exist_ok=True)
    paths.OPEN_PASS.write_text(run.id)
    return run


def has_run(client: MlflowClient, run_id: str) -> bool:
    with suppress(MlflowException):
        return bool(client.get_run(run_id).info.lifecycle_stage == "active")
    return False


def git_tags() -> dict[str, str]:
    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], capture_output=True, text=True, check=False).stdout.strip()

    commit = git("rev-parse", "--verify", "--quiet", "HEAD")
    edits = git("status", "--porcelain", "--untracked-files=no", "--", ".", ":!dvc.lock")
    return {"mlflow.source.git.commit": commit, "git.uncommitted_changes": str(bool(edits)).lower()} if commit else {}


def _experiment(client: MlflowClient, name: str) -> str:
    if experiment := client.get_experiment_by_name(name):
        return str(experiment.experiment_id)
    # MLflow would put local artifacts under the current folder, which `dvc exp run --temp` deletes afterwards.
    uri = client.tracking_uri
    local = artifact_folder(Path(uri.removeprefix(SQLITE)), name)
    return str(client.create_experiment(name, local.as_uri() if uri.startswith(SQLITE) else None))
