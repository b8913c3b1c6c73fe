"""Running the pipeline in a workspace, and looking at what it did."""

import re
import shutil
from contextlib import suppress

import mlflow
import psutil
from helpers import run, wait_for

from hmdnet.processes.lifetime import is_alive

ALWAYS = ["wait_turn", "preflight", "promote", "report"]


def copy_workspace(folder, parent):
    return shutil.copytree(folder, parent / folder.name)


def repro(folder, *arguments, **variables):
    result = run("dvc", "repro", *arguments, cwd=folder, **variables)
    assert "Warning:" not in result.stderr, result.stderr
    return re.findall(r"Running stage '(\w+)'", result.stdout), result.stdout


def client_of(folder):
    return mlflow.MlflowClient(*[f"sqlite:///{folder}/mlflow.db"] * 2)


def runs_of(client, condition="", experiment="hmdnet"):
    """Newest first."""
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id], condition)


def last_pass(client):
    return runs_of(client, "attributes.run_name LIKE 'pass %'")[0]


def wait_for_line(log, text, times=1):
    wait_for(lambda: log.read_text().count(text) >= times, 120)


def family(process, containing=""):
    """The descendants of a process whose command line holds the text."""
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [child] if containing in " ".join(child.cmdline()) else []
    return found


def wait_until_gone(processes, seconds=30):
    assert processes
    wait_for(lambda: not any(map(is_alive, processes)), seconds)


def listening_on(processes):
    sockets = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections("tcp")
    return {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
