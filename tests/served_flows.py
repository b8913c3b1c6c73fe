"""`hmdnet up` as a real process, and Prefect's REST API."""

import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests
from helpers import background, wait_for

FINAL = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")


@dataclass
class Flows:
    folder: Path
    process: subprocess.Popen
    log: Path
    prefect: str
    mlflow: str
    auth: tuple | None = None

    def call(self, route, body=None):
        method = "GET" if body is None else "POST"
        answer = requests.request(method, f"{self.prefect}/api/{route}", json=body, auth=self.auth, timeout=30)
        answer.raise_for_status()
        return answer.json()

    def deployment(self, flow="retrain"):
        return self.call(f"deployments/name/{flow}/hmdnet")

    def trigger(self, flow="retrain", **form):
        return self.call(f"deployments/{self.deployment(flow)['id']}/create_flow_run", {"parameters": form})["id"]

    def state(self, run):
        return self.call(f"flow_runs/{run}")["state"]

    def outcome(self, run):
        return wait_for(lambda: (state := self.state(run))["type"] in FINAL and state, 300)

    def tasks(self, run, last="push"):
        """Each task's final state, in order. They reach the server a little after the flow's own."""

        def settled():
            found = self.call(
                "task_runs/filter", {"flow_runs": {"id": {"any_": [run]}}, "sort": "EXPECTED_START_TIME_ASC"}
            )
            names = {task["name"].partition("-")[0]: task for task in found}
            return last in names and all(task["state_type"] in FINAL for task in found) and names

        return wait_for(settled)

    def logs(self, run):
        found = self.call("logs/filter", {"logs": {"flow_run_id": {"any_": [run]}}, "sort": "TIMESTAMP_DESC"})
        return "\n".join(entry["message"] for entry in reversed(found))

    def artifact(self, run):
        return self.call("artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run]}}})[0]["data"]

    def cancel(self, run):
        self.call(f"flow_runs/{run}/set_state", {"state": {"type": "CANCELLING", "name": "Cancelling"}})


@contextmanager
def hmdnet_up(folder, *options, auth=None, **variables):
    log = folder.parent / "up.log"
    log.write_text("")
    with background("hmdnet", "up", "--schedule=never", *options, cwd=folder, log=log, **variables) as process:
        wait_for(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None, 180)
        assert process.poll() is None, log.read_text()
        addresses = dict(line.split() for line in log.read_text().splitlines() if len(line.split()) == 2)
        yield Flows(folder, process, log, addresses["Prefect"], addresses["MLflow"], auth)
        process.send_signal(signal.SIGINT)
        process.wait(60)
