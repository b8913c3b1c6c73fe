import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import requests

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


def environment(**changes):
    """With this interpreter's programs first on PATH, as after activating it."""
    return {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", **changes}


def run(*command, cwd=None, status=0, **variables):
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment(**variables), capture_output=True, text=True, check=False
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


def commit(folder):
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-am", "Test", cwd=folder)


def detect(*arguments, program="hmdnet", **options):
    return [json.loads(line) for line in run(program, "detect", *arguments, **options).stdout.splitlines()]


def write_files(folder, files):
    """Each value is text, bytes, or the (width, height) of a picture."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            pixels = np.full((content[1], content[0], 3), 90, np.uint8)
            path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.1)
    return result


@contextmanager
def background(*command, log, cwd=None, **variables):
    with log.open("a") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=environment(**variables),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def mlflow_server(folder, *options, **variables):
    """A real server on loopback, over the mlflow.db in `folder`."""
    port = free_port()
    url, log = f"http://127.0.0.1:{port}", folder.parent / f"mlflow-{port}.log"
    command = ["mlflow", "server", "--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--port", port]

    def healthy():
        assert process.poll() is None, log.read_text()
        with suppress(requests.RequestException):
            return requests.get(f"{url}/health", timeout=5).ok

    with background(
        *command, "--workers", 1, *options, log=log, cwd=folder, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", **variables
    ) as process:
        wait_for(healthy)
        yield url


@contextmanager
def server_with_accounts(folder):
    """Set up as docs/jetson.md says. Gives the variables with which its admin reaches it."""
    password = secrets.token_urlsafe(16)
    with mlflow_server(
        folder,
        *("--app-name", "basic-auth"),
        MLFLOW_AUTH_CONFIG_PATH=str(ROOT / "deploy/mlflow-auth.ini"),
        MLFLOW_AUTH_ADMIN_PASSWORD=password,
        MLFLOW_FLASK_SERVER_SECRET_KEY=secrets.token_hex(16),
    ) as url:
        yield {"MLFLOW_TRACKING_URI": url, "MLFLOW_TRACKING_USERNAME": "admin", "MLFLOW_TRACKING_PASSWORD": password}


def agent_command(python, config, tensorrt=None):
    program = [python, ROOT / "tests/fake_nvidia.py", tensorrt] if tensorrt else [python.with_name("hmdnet")]
    return [*program, "agent", "--config", config]
