"""MLflow's client, and its runs."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from hmdnet.errors import HmdnetError, TransientError
from hmdnet.pipeline.relocation import adopt, artifact_folder, relocate
from hmdnet.registry.address import SQLITE, tracking_uri, without_credentials

_LONGEST_MESSAGE = 300
_OPENS_ON_TRAINING_RUNS = {"mlflow.experimentKind": "custom_model_development"}  # in the UI, and not on traces


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str

    @classmethod
    def create(
        cls, client: MlflowClient, experiment: str, name: str, tags: Mapping[str, str], started: int | None = None
    ) -> Run:
        return cls(client, client.create_run(experiment, started, dict(tags), name).info.run_id)

    def log(
        self,
        points: Sequence[Metric] = (),
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self.client.log_batch(
            self.id,
            points,
            [Param(key, str(value)) for key, value in (params or {}).items()],
            [RunTag(key, value) for key, value in (tags or {}).items()],
        )

    def attach(self, path: Path) -> None:
        if path.is_dir():
            self.client.log_artifacts(self.id, str(path), path.name)
        else:
            self.client.log_artifact(self.id, str(path))


@contextmanager
def connect() -> Iterator[MlflowClient]:
    """A client whose failures end as a message."""
    # Left alone, the client goes on trying a dead address for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "1")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    for library, level in (("mlflow", logging.WARNING), ("urllib3", logging.ERROR)):
        logging.getLogger(library).setLevel(level)
    uri = tracking_uri()
    with plain_errors():
        client = MlflowClient(uri, uri)
        if uri.startswith(SQLITE):
            relocate(Path(uri.removeprefix(SQLITE)))
        yield client


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (MlflowException, requests.RequestException) as error:
        if isinstance(error, MlflowException):
            status = error.get_http_status_code()
        else:
            status = 503 if error.response is None else error.response.status_code
        message = without_credentials(f"MLflow at {tracking_uri()}: {error}")[:_LONGEST_MESSAGE]
        raise (TransientError if status >= 500 else HmdnetError)(message) from None


def experiment_id(client: MlflowClient, name: str) -> str:
    uri = client.tracking_uri
    database = Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None
    if (experiment := client.get_experiment_by_name(name)) is None:
        # MLflow would put local artifacts under the current folder, which `dvc exp run --temp` deletes afterwards.
        location = artifact_folder(database, name).as_uri() if database else None
        try:
            return str(client.create_experiment(name, location, _OPENS_ON_TRAINING_RUNS))
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:  # or another workspace was quicker
                raise
    if database:
        adopt(database, name, experiment.artifact_location)
    return str(experiment.experiment_id)
