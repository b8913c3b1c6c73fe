"""Frames for retraining: from a device's disk to its experiment, and from there to a person."""

from __future__ import annotations

import re
from datetime import datetime, timezone
from pathlib import Path
from typing import Iterator

from hmdnet.edge.camera import SAMPLES_FOLDER
from hmdnet.edge.config import AgentConfig
from hmdnet.edge.fleet import device_experiment
from hmdnet.edge.messages import DEVICE_EXPERIMENTS, REVOKED_EXPERIMENTS, Sample
from hmdnet.errors import HmdnetError, printable
from hmdnet.registry.rest import Server
from hmdnet.registry.runs import RemoteRun, list_experiments, search_runs
from hmdnet.runtime.detections import Detections
from hmdnet.runtime.draft_labels import save_draft
from hmdnet.runtime.pictures import decode

_IN_ONE_ROUND = 20  # a model's update waits meanwhile


def upload_samples(server: Server, config: AgentConfig) -> None:
    """To one run for each camera and day, whose files are the count that the daily cap is held against."""
    for name, camera in config.cameras.items():
        waiting = sorted((config.cameras_folder / name / SAMPLES_FOLDER).glob("[!.]*.json"))
        if not waiting or not camera.uploads_a_day:
            continue
        run = _todays_run(server, config.name, name)
        room = max(0, camera.uploads_a_day - len(_sample_stems(run)))
        for record in waiting[: min(room, _IN_ONE_ROUND)]:
            picture = record.with_suffix(".jpg")
            if picture.exists():
                for file in (picture, record):
                    run.upload(file.name, file.read_bytes())
                picture.unlink()
            record.unlink()


def collect_samples(server: Server, folder: Path, since: str) -> Iterator[bool | HmdnetError]:
    """For each sample uploaded on that day or later, whether it is new in the folder, or else why it is of no use."""
    devices = {
        experiment: name[len(prefix) :].partition("/")[0]
        for prefix in (DEVICE_EXPERIMENTS, REVOKED_EXPERIMENTS)
        for experiment, name in list_experiments(server, prefix).items()
    }
    for run in search_runs(server, list(devices), "tags.kind = 'samples'") if devices else []:
        if run.tags.get("day", "") < since:
            continue
        origin = f"{devices[run.experiment_id]}-{run.tags.get('camera')}"
        for stem in _sample_stems(run):
            name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{origin}-{stem}")[:200]  # a device chose these words
            try:
                yield not (folder / f"{name}.xml").exists() and _save(run, stem, folder / f"{name}.jpg")
            except HmdnetError as error:
                if error.transient:
                    raise
                yield HmdnetError(printable(f"{name}: {error}"))


def _save(run: RemoteRun, stem: str, picture: Path) -> bool:
    sample, jpeg = Sample.parse(run.read(f"{stem}.json"), "its boxes"), run.read(f"{stem}.jpg")
    found = Detections.from_json([box.model_dump() for box in sample.boxes])
    return save_draft(picture, jpeg, decode(jpeg, "its picture", (1, 1)).source_wh, found)


def _todays_run(server: Server, device: str, camera: str) -> RemoteRun:
    day = f"{datetime.fromtimestamp(server.now(), timezone.utc):%Y-%m-%d}"
    experiment, tags = device_experiment(server, device), {"kind": "samples", "camera": camera, "day": day}
    for run in search_runs(server, [experiment], " and ".join(f"tags.{key} = '{tags[key]}'" for key in tags)):
        return run
    run = RemoteRun.create(server, experiment, f"samples of {camera}, {day}", tags)
    run.end()
    return run


def _sample_stems(run: RemoteRun) -> list[str]:
    return [name[: -len(".json")] for name in run.files() if name.endswith(".json")]
