"""`hmdnet devices` and its subcommands."""

from __future__ import annotations

import json
from datetime import timedelta
from pathlib import Path
from typing import Any

from hmdnet.edge import enrolment
from hmdnet.edge.camera import CameraStatus
from hmdnet.edge.config import AgentConfig
from hmdnet.edge.fleet import fleet, status_of
from hmdnet.edge.messages import Status
from hmdnet.edge.samples import collect_samples
from hmdnet.errors import HmdnetError, print_error, printable
from hmdnet.registry.current import open_server
from hmdnet.tables import render_table

_MISSED_HEARTBEATS = 3
_GRACE_SECONDS = 5
_DEVICE_HEADINGS = ("device", "health", "last contact", "follows", "version", "precision", "runs on")
_CAMERA_HEADINGS = ("camera", "health", "last frame", "frames/s", "skipped", "last event", "undelivered", "dropped")


def show() -> None:
    server = open_server()
    devices = fleet(server)
    if not devices:
        print(f"No device is enrolled at {server}. Add one with `hmdnet devices enrol NAME`.")
        return
    rows, camera_rows, problems = [], [], []
    for device, run in devices.items():
        try:
            status = status_of(run)
        except HmdnetError as error:
            rows.append([device, "unknown"])
            problems.append(f"{device}: {error}")
            continue
        rows.append([device, *(_device_cells(status, server.now()) if status else ["never seen"])])
        if status:
            problems += [f"{device}: {problem}" for problem in status.problems]
            for name, camera in status.cameras.items():
                health = "unknown" if _is_offline(status, server.now()) else camera.health
                camera_rows.append([f"{device}/{name}", health, *_camera_cells(camera, server.now())])
                problems += [f"{device}/{name}: {camera.problem}"] if camera.problem else []
    tables = [
        render_table(headings, [list(map(printable, row)) for row in own], text_columns=len(headings))
        for headings, own in ((_DEVICE_HEADINGS, rows), (_CAMERA_HEADINGS, camera_rows))
        if own
    ]
    print(*tables, *map(printable, problems), sep="\n")


def _is_offline(status: Status, now: float) -> bool:
    return now - status.time > _MISSED_HEARTBEATS * status.heartbeat_seconds + _GRACE_SECONDS


def _device_cells(status: Status, now: float) -> list[str]:
    if _is_offline(status, now):
        health = "offline"
    elif status.problems or any(camera.health != "ok" for camera in status.cameras.values()):
        health = "problem"
    else:
        health = "ok" if status.version else "no model"
    running = status.version or "-", status.precision or "-"
    return [health, _ago(status.time, now), status.follows, *running, str(status.platform)]


def _camera_cells(camera: CameraStatus, now: float) -> list[str]:
    dropped = f"{camera.dropped_events} events, {camera.dropped_snapshots} snapshots"
    return [
        _ago(camera.last_frame, now),
        f"{camera.frames_per_second:.1f}",
        str(camera.skipped_frames),
        _ago(camera.last_event, now),
        str(camera.undelivered),
        dropped if camera.dropped_events or camera.dropped_snapshots else "-",
    ]


def _ago(moment: float | None, now: float) -> str:
    return "never" if moment is None else f"{timedelta(seconds=round(min(max(0, now - moment), now)))} ago"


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


def collect(folder: Path, since: str) -> int:
    """Returns the exit status: 1 if any frame was of no use. The others are still fetched."""
    for parent in (folder.resolve(), *folder.resolve().parents):
        if parent.parts[-2:] == ("data", "raw") and (parent.parents[1] / "dvc.yaml").exists():
            raise HmdnetError(f"{folder}: a retrain would take uncorrected frames from there. Collect them elsewhere.")
    new, known, status = 0, 0, 0
    for outcome in collect_samples(open_server(), folder, since):
        if isinstance(outcome, HmdnetError):
            print_error(outcome)
            status = 1
        else:
            new, known = new + outcome, known + (not outcome)
    print(f"Collected {new} new frames in {folder}; {known} were there already.")
    if new:
        print("They are model-labelled. Correct every one before you add it to a dataset.")
    return status
