"""`hmdnet devices` and its subcommands."""

from __future__ import annotations

import json
from datetime import timedelta
from pathlib import Path
from typing import Any

from hmdnet.edge import enrolment
from hmdnet.edge.config import AgentConfig
from hmdnet.edge.fleet import fleet, status_of
from hmdnet.errors import HmdnetError, printable
from hmdnet.registry.current import open_server
from hmdnet.registry.runs import RemoteRun
from hmdnet.tables import render_table

_MISSED_HEARTBEATS = 3
_GRACE_SECONDS = 5


def show() -> None:
    server = open_server()
    devices = fleet(server)
    if not devices:
        print(f"No device is enrolled at {server}. Add one with `hmdnet devices enrol NAME`.")
        return
    rows, problems = [], []
    for device, run in devices.items():
        cells, own = _describe(run, server.now())
        rows.append([printable(cell) for cell in (device, *cells)])
        problems += [printable(f"{device}: {problem}") for problem in own]
    headings = ("device", "health", "last contact", "follows", "version", "precision", "runs on")
    print(render_table(headings, rows, text_columns=len(headings)), *problems, sep="\n")


def _describe(run: RemoteRun | None, now: float) -> tuple[list[str], list[str]]:
    try:
        status = status_of(run)
    except HmdnetError as error:
        return ["unknown"], [str(error)]
    if status is None:
        return ["never seen"], []
    silence = min(max(0, now - status.time), now)
    if silence > _MISSED_HEARTBEATS * status.heartbeat_seconds + _GRACE_SECONDS:
        health = "offline"
    else:
        health = "problem" if status.problems else "ok" if status.version else "no model"
    ago = f"{timedelta(seconds=round(silence))} ago"
    return [
        health,
        ago,
        status.follows,
        status.version or "-",
        status.precision or "-",
        str(status.platform),
    ], status.problems


def enrol(name: str, output: Path | None, url: str | None, **settings: Any) -> None:
    server = open_server()
    fields = {"name": name, "url": url or str(server), **settings}
    config = AgentConfig.parse(json.dumps(fields), "the device's config")
    output = output or Path(f"{name}.agent.json")
    config = enrolment.enrol(server, config, output)
    print(f"Enrolled {name}. Copy {output} to /etc/hmdnet/agent.json on the device, and delete it here.")
    if not config.username:
        print(f"The server has no accounts, so anyone who can reach {server} can change the model that devices run.")


def revoke(name: str) -> None:
    if enrolment.revoke(open_server(), name):
        print(f"Revoked {name}. It keeps the model that it has, and gets no other.")
    else:
        print(f"Removed {name}. It had no account, so its agent can go on pulling until it is stopped.")
