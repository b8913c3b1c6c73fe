"""Keeping a device on the version that its alias names."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from pathlib import Path

from hmdnet.edge.bench import Bench
from hmdnet.edge.deployment import ENGINE_TAG, engine_path, precision_for
from hmdnet.edge.disk import require_space
from hmdnet.edge.slots import Slots
from hmdnet.edge.trials import Trials
from hmdnet.errors import HmdnetError, describe
from hmdnet.registry.address import BUNDLE_TAG, ModelUri, Version
from hmdnet.registry.rest import ServerError
from hmdnet.registry.versions import Versions
from hmdnet.runtime.bundle import Bundle, sha256, verified
from hmdnet.runtime.documents import Precision
from hmdnet.runtime.installed import Installed
from hmdnet.runtime.registered import read_version
from hmdnet.runtime.runnable import Runnable, read_record

log = logging.getLogger(__name__)


@dataclass
class Updater:
    registry: Versions
    follows: ModelUri
    device: str
    bench: Bench
    slots: Slots
    trials: Trials = field(default_factory=Trials)
    running: Installed | None = None  # the current model, once it has passed its checks in this process
    _said_waiting: bool = False

    def recover(self) -> None:
        """Without the server: prove the current model, rebuild its engine after an upgrade, or go back one."""
        self.running = None
        self.slots.sweep()
        for folder in self.slots.kept():
            if self._reuse(folder, previous=None):
                return
            try:
                self._rebuild(folder)
                return
            except (HmdnetError, OSError) as error:
                log.warning("cannot rebuild the model in %s: %s", folder, describe(error))

    def update(self) -> None:
        if self.running and not self.slots.is_whole():
            log.warning("the files of %s have been damaged or deleted", self.running)
            self.recover()
        version = self.registry.resolve(self.follows)
        if version is None:
            self._wait_for_a_version()
            return
        precision = precision_for(version, self.device, self.bench.platform)
        wanted = (version.name, version.number, version.tags.get(BUNDLE_TAG), precision)
        if self.running and _identity(self.running) == wanted:
            return

        # Going back writes no data, so that a rollback also works on a full disk.
        kept = self.slots.kept()
        outgoing = kept[0] if self.running else None
        if not any(self._reuse(folder, outgoing, wanted) for folder in kept):
            with self.trials.attempt(self.slots.folder, f"{wanted} {self.bench.platform}", version):
                self._pull(version, precision, outgoing)

    def _wait_for_a_version(self) -> None:
        if self.running:
            raise HmdnetError(f"{self.follows} is not in the registry; the present model stays")
        if not self._said_waiting:
            log.warning("%s names no version yet, so this device has no model", self.follows)
            self._said_waiting = True

    def _reuse(self, folder: Path, previous: Path | None, wanted: object = None) -> bool:
        try:
            record = read_record(folder)
            if record.platform != self.bench.platform or wanted not in (None, _identity(record)):
                return False
            self.slots.activate(folder, previous)
        except (HmdnetError, OSError) as error:
            log.warning("cannot run the model in %s: %s", folder, describe(error))
            return False
        self._now_running(record)
        return True

    def _rebuild(self, folder: Path) -> None:
        record, platform = read_record(folder), self.bench.platform
        bundle = Bundle.load(folder, record.bundle_id)
        with self.trials.attempt(folder, str(platform), record):
            model = self.bench.build(bundle, record.precision if record.platform.is_like(platform) else "fp32")
            self._install(model, record.name, record.version, previous=None)

    def _pull(self, version: Version, precision: Precision, outgoing: Path | None) -> None:
        require_space(self.slots.folder)
        bundle = read_version(self.registry, version)
        key = self.bench.platform.engine_key(sha256(bundle.network(precision)), precision)
        if engine_sha256 := version.tags.get(ENGINE_TAG + key):
            try:
                engine = verified(self.registry.read(version, engine_path(engine_sha256)), engine_sha256, "the engine")
                self._install(Runnable(bundle, precision, engine), version.name, version.number, outgoing)
                return
            except HmdnetError as error:
                if isinstance(error, ServerError) and error.transient:
                    raise
                log.warning("the engine of %s is of no use here, so one is built: %s", version, error)
        self._install(self.bench.build(bundle, precision), version.name, version.number, outgoing)

    def _install(self, model: Runnable, name: str, version: str, previous: Path | None) -> None:
        record = Installed(
            name=name,
            version=version,
            bundle_id=model.bundle.id,
            precision=model.precision,
            platform=self.bench.platform,
            engine_sha256=sha256(model.engine) if model.engine else None,
        )
        self.slots.install(model, record, previous)
        self._now_running(record)

    def _now_running(self, record: Installed) -> None:
        self.running = record
        log.info("now running %s", record)


def _identity(record: Installed) -> tuple[str, str, str | None, Precision]:
    return record.name, record.version, record.bundle_id, record.precision
