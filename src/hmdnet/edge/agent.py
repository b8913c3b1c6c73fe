"""The service on a device. It only dials out, and may be killed at any moment."""

from __future__ import annotations

import logging
import threading
import time
from functools import partial
from importlib.metadata import version
from typing import ContextManager

from hmdnet.edge import sensors
from hmdnet.edge.bench import Bench
from hmdnet.edge.camera import camera_statuses
from hmdnet.edge.chores import Chore
from hmdnet.edge.config import AgentConfig
from hmdnet.edge.disk import claim
from hmdnet.edge.downloads import Downloads
from hmdnet.edge.fleet import device_experiment, status_runs
from hmdnet.edge.jobs import Jobs
from hmdnet.edge.messages import Status
from hmdnet.edge.samples import upload_samples
from hmdnet.edge.slots import Slots
from hmdnet.edge.updater import Updater
from hmdnet.errors import HmdnetError
from hmdnet.registry.runs import RemoteRun
from hmdnet.registry.versions import Versions
from hmdnet.runtime.platforms import Platform

log = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 30
_LONGEST_SILENCE_SECONDS = 60  # well under the time after which a benchmark calls a device offline
_LONGEST_PAUSE_SECONDS = 300


class Agent:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._release = version("hmdnet")
        self._folder = config.folder
        server = config.connect()
        bench = Bench(Platform.here(config.backend), self._folder / "timing.cache")
        self._updater = Updater(Versions(server), config.follows, config.name, bench, Slots(self._folder))
        jobs = Jobs(server, config.name, bench, Downloads(server, self._folder / "downloads"))
        # These take turns, so that an update never disturbs a measurement.
        self._chores = [
            Chore("update", self._updater.update, config.poll_seconds, _LONGEST_PAUSE_SECONDS),
            Chore("benchmarks", jobs.serve, config.poll_seconds, _LONGEST_PAUSE_SECONDS),
            Chore("uploads", partial(upload_samples, server, config), config.poll_seconds, _LONGEST_PAUSE_SECONDS),
        ]
        period = min(config.poll_seconds, _HEARTBEAT_SECONDS)
        self._heartbeat = Chore("heartbeat", self._report, period, _LONGEST_SILENCE_SECONDS)
        self._heartbeat_server = config.connect()
        self._status_run: RemoteRun | None = None
        self._news = threading.Event()

    def run_once(self) -> bool:
        """Do each chore once, and return whether all went well."""
        with self._started():
            self._updater.recover()
            chores = (*self._chores, self._heartbeat)
            for chore in chores:
                chore.run()
        return not any(chore.problem for chore in chores)

    def run(self) -> None:
        """Until KeyboardInterrupt. Building an engine holds its thread for many minutes, so this one stays free."""
        with self._started():
            worker = threading.Thread(target=self._work, daemon=True)
            worker.start()
            try:
                while worker.is_alive():
                    self._news.clear()
                    self._heartbeat.run()
                    self._news.wait(self._heartbeat.seconds_left)
            finally:
                self._updater.trials.forgive()
        raise HmdnetError("the agent's worker has stopped")

    def _started(self) -> ContextManager[object]:
        lock = claim(self._folder, "agent")
        log.info("device %s follows %s with %s", self._config.name, self._config.follows, self._updater.bench.platform)
        return lock

    def _work(self) -> None:
        self._updater.recover()
        self._news.set()
        while True:
            chore = min(self._chores, key=lambda each: each.due)
            time.sleep(chore.seconds_left)
            before = self._updater.running, chore.problem
            chore.run()
            if before != (self._updater.running, chore.problem):
                self._news.set()

    def _report(self) -> None:
        server, run, self._status_run = self._heartbeat_server, self._status_run, None
        if run is None:
            experiment = device_experiment(server, self._config.name)
            run = status_runs(server, [experiment]).get(experiment)
            run = run or RemoteRun.create(server, experiment, "status", {"kind": "status"})
            run.end()
        running = self._updater.running
        cameras = camera_statuses(self._config.cameras_folder, self._config.cameras)
        status = Status(
            time=server.now(),
            heartbeat_seconds=self._heartbeat.period,
            release=self._release,
            platform=self._updater.bench.platform,
            power_mode=sensors.power_mode(),
            follows=str(self._config.follows),
            version=running.version if running else None,
            precision=running.precision if running else None,
            problems=[problem[:500] for problem in dict.fromkeys(chore.problem for chore in self._chores) if problem],
            cameras={name: camera.later_by(server.now() - time.time()) for name, camera in cameras.items()},
        )
        run.log({"status": status.model_dump_json()})
        self._status_run = run  # after a failure it is looked up anew, in case someone deleted it
