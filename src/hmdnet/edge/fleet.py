"""The enrolled devices, and what each last said of itself."""

from __future__ import annotations

from hmdnet.edge.messages import DEVICE_EXPERIMENTS, Status
from hmdnet.errors import HmdnetError
from hmdnet.registry.rest import Server
from hmdnet.registry.runs import RemoteRun, find_experiment, list_experiments, search_runs


def device_experiment(server: Server, device: str) -> str:
    experiment = find_experiment(server, DEVICE_EXPERIMENTS + device)
    if experiment is None:
        raise HmdnetError(f"device {device} is not enrolled at {server}. Run `hmdnet devices enrol {device}`.")
    return experiment


def status_runs(server: Server, experiments: list[str]) -> dict[str, RemoteRun]:
    """By experiment."""
    return {run.experiment_id: run for run in search_runs(server, experiments, "tags.kind = 'status'")}


def status_of(run: RemoteRun | None) -> Status | None:
    return Status.parse(run.tags["status"], "its status") if run and "status" in run.tags else None


def fleet(server: Server) -> dict[str, RemoteRun | None]:
    """Each device's status run, or None if it has never been in touch."""
    experiments = list_experiments(server, DEVICE_EXPERIMENTS)
    runs = status_runs(server, list(experiments)) if experiments else {}
    return dict(sorted((name[len(DEVICE_EXPERIMENTS) :], runs.get(id_)) for id_, name in experiments.items()))
