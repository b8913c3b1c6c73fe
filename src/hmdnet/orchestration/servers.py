"""MLflow and Prefect as child processes, on loopback."""

import fcntl
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.relocation import SERVED_ARTIFACTS
from hmdnet.processes.tether import tethered
from hmdnet.registry.address import SQLITE, own_server_file, tracking_uri

_START_SECONDS = 180


@dataclass(frozen=True)
class Service:
    name: str
    url: str
    health: str
    process: subprocess.Popen[str]
    log: Path

    def require_running(self) -> None:
        if self.process.poll() is not None:
            raise HmdnetError(f"{self.name} stopped. See {self.log}.")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.require_running()
            with suppress(requests.RequestException):
                if requests.get(self.url + self.health, timeout=5, proxies={"http": ""}).ok:
                    return
            time.sleep(0.2)
        raise HmdnetError(f"{self.name} did not start within {_START_SECONDS} s. See {self.log}.")


def require_free(port: int, option: str) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise HmdnetError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Set {option}.") from None


@contextmanager
def mlflow_server(port: int) -> Iterator[Service]:
    """Over the workspace's database. The pipeline goes on writing to that directly, so it needs no server."""
    served = Path(tracking_uri().removeprefix(SQLITE)).resolve().with_name(SERVED_ARTIFACTS)
    command = ["mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri={tracking_uri()}", f"--artifacts-destination={served}"]
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}  # workers for features that hmdnet does not use
    with _service("MLflow", port, "/health", command, variables) as service, own_server_file().open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(f"{service.url} {tracking_uri()}")
        file.flush()
        yield service


@contextmanager
def prefect_server(port: int) -> Iterator[Service]:
    variables = {
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://127.0.0.1:{port}",  # by default, any site
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    with _service("Prefect", port, "/api/health", [f"{__package__}.prefect_server", port], variables) as service:
        yield service


@contextmanager
def _service(
    name: str, port: int, health: str, module: Sequence[object], variables: dict[str, str]
) -> Iterator[Service]:
    log = paths.state_folder() / f"{name.lower()}.log"
    with (
        log.open("w") as output,
        tethered([sys.executable, "-m", *module], env=os.environ | variables, stdout=output, stderr=output) as process,
    ):
        yield Service(name, f"http://127.0.0.1:{port}", health, process, log)
