"""`hmdnet up`: the servers that are not given, and the flows."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

import requests
from cronsim import CronSim, CronSimError

from hmdnet.errors import HmdnetError
from hmdnet.model_name import model_name
from hmdnet.orchestration.servers import Service, mlflow_server, prefect_server, require_free
from hmdnet.pipeline import paths
from hmdnet.pipeline.abandoned import HEARTBEAT_SECONDS, close_abandoned
from hmdnet.pipeline.tracking import connect
from hmdnet.processes.lifetime import stop_on_signals
from hmdnet.processes.tether import tethered
from hmdnet.processes.turns import turn_if_free
from hmdnet.registry.address import is_server, server_address, tracking_uri, without_credentials
from hmdnet.registry.current import require_reachable


def up(mlflow_port: int, prefect_port: int, schedule: str) -> None:
    os.chdir(paths.require_workspace())
    name, cron = model_name(None, has_pipeline=True), _cron(schedule)
    os.environ["PREFECT_HOME"] = str(paths.state_folder() / "prefect")
    stop_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if not stack.enter_context(turn_if_free(paths.state_folder() / "up")):
            raise HmdnetError("`hmdnet up` is running in this workspace already")
        services = _start_servers(stack, mlflow_port, prefect_port)
        greeting = without_credentials(
            f"Prefect  {os.environ['PREFECT_API_URL'].rstrip('/').removesuffix('/api')}\n"
            f"MLflow   {server_address()}\n"
            f"To retrain, open Deployments in Prefect, and run retrain/{name}. Ctrl-C stops everything started here."
        )
        serving = [sys.executable, "-m", "hmdnet.orchestration.serving", name, cron, greeting]
        _watch(services, stack.enter_context(tethered(serving)))


def _cron(schedule: str) -> str:
    if schedule == "never":
        return ""
    try:
        CronSim(schedule, datetime.now(UTC))
    except CronSimError as error:
        raise HmdnetError(f"--schedule {schedule!r}: {error}. Write it as in '0 2 * * *', or as never.") from None
    return schedule


def _start_servers(stack: ExitStack, mlflow_port: int, prefect_port: int) -> list[Service]:
    require_reachable()
    own_mlflow, prefect = not is_server(tracking_uri()), os.environ.get("PREFECT_API_URL")
    if own_mlflow:
        require_free(mlflow_port, "--mlflow-port")
    if own_mlflow and not prefect and mlflow_port == prefect_port:
        raise HmdnetError(f"--mlflow-port and --prefect-port are both {mlflow_port}")
    services = []
    if prefect:
        _require_prefect(prefect)
    else:
        require_free(prefect_port, "--prefect-port")
        print("Starting...", flush=True)
        services.append(stack.enter_context(prefect_server(prefect_port)))
        os.environ["PREFECT_API_URL"] = f"{services[0].url}/api"
        if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
            os.environ["PREFECT_API_AUTH_STRING"] = password
    _tidy()  # before MLflow's server, as it also makes the database or mends its paths
    if own_mlflow:
        services.append(stack.enter_context(mlflow_server(mlflow_port)))
    for service in services:
        service.wait_until_ready()
    return services


def _require_prefect(url: str) -> None:
    authority = os.environ.get("PREFECT_API_SSL_CERT_FILE") or True
    try:
        requests.get(f"{url.rstrip('/')}/health", timeout=5, verify=authority)
    except requests.RequestException as error:
        raise HmdnetError(
            f"cannot reach Prefect at {without_credentials(url)} ({type(error).__name__}). "
            "Check PREFECT_API_URL, or unset it to start a server here."
        ) from None


def _watch(services: Sequence[Service], serving: subprocess.Popen[str]) -> None:
    tidied = time.monotonic()
    while serving.poll() is None:
        time.sleep(0.2)
        for service in services:
            service.require_running()
        if time.monotonic() - tidied > HEARTBEAT_SECONDS:
            with suppress(HmdnetError):  # an outage is no reason to stop the flows
                _tidy()
            tidied = time.monotonic()
    raise HmdnetError("the flows are no longer served")


def _tidy() -> None:
    with connect() as client, turn_if_free(paths.turn_file()) as free:
        close_abandoned(client, has_turn=free)
