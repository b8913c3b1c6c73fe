"""Runs whose process died without a word. MLflow would show them as running for good."""

import hashlib
import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from hmdnet.registry.address import workspace_root

HEARTBEAT_SECONDS = 60
_SILENCE = timedelta(minutes=10)


def signs_of_life() -> dict[str, str]:
    """Tags that a live run renews."""
    place = f"{socket.gethostname()}:{workspace_root()}".encode(errors="surrogateescape")
    return {"workspace": hashlib.sha256(place).hexdigest()[:16], "alive_at": _moment(timedelta())}


def close_abandoned(client: MlflowClient, has_turn: bool) -> None:
    """Mark the long silent ones as killed. With the turn in hand, none of this workspace's can be alive either.

    A run that was only cut off sets itself right with its next heartbeat.
    """
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    for run in client.search_runs(experiments, "attributes.status = 'RUNNING' AND tags.alive_at LIKE '%'"):
        ours = run.data.tags.get("workspace") == signs_of_life()["workspace"]
        if (ours and has_turn) or run.data.tags["alive_at"] < _moment(_SILENCE):
            with suppress(MlflowException):  # it may be one that this account can only read
                client.set_terminated(run.info.run_id, "KILLED")


def _moment(ago: timedelta) -> str:
    return (datetime.now(UTC) - ago).isoformat(timespec="seconds")
