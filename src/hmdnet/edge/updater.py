"""Keeping a device on the version that its alias names."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path

from hmdnet.edge import trials
from hmdnet.edge.bench import Bench
from hmdnet.edge.deployment import ENGINE_TAG, engine_path, precision_for
from hmdnet.edge.disk import require_space
from hmdnet.edge.slots import Slots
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
    running: Installed | None = None  # the current model, once it has passed its checks in this process

    def recover(self) -> None:
        """Without the server: prove the current model, rebuild its engine after an upgrade, or go back one."""
        self.slots.sweep()
        for folder in self.slots.kept():
            try:
                self._revive(folder, previous=None)
                return
            except (HmdnetError, OSError) as error:
                log.warning("cannot run the model in %s: %s", folder, describe(error))

    def update(self) -> None:
        version = self.registry.resolve(self.follows)
        if version is None:
            if self.running:
                raise HmdnetError(f"{self.follows} is gone from the registry; the present model stays")
            return
        precision = precision_for(version, self.device, self.bench.platform)
        wanted = (version.name, version.number, version.tags.get(BUNDLE_TAG), precision)
        if self.running and _identity(self.running) == wanted:
            return
        with trials.attempt(self.slots.folder / "trial.json", f"{wanted} {self.bench.platform}", version):
            kept = self.slots.kept()
            outgoing = kept[0] if kept and self.running else None
            for folder in kept:
                try:
                    if _identity(read_record(folder)) == wanted:
                        self._revive(folder, outgoing)
                        return
                except (HmdnetError, OSError) as error:
                    log.warning("cannot reuse the model in %s: %s", folder, describe(error))
            self._pull(version, precision, outgoing)

    def _pull(self, version: Version, precision: Precision, outgoing: Path | None) -> None:
        require_space(self.slots.folder)
        bundle = read_version(self.registry, version)
        platform = self.bench.platform
        key = platform.engine_key(sha256(bundle.network(precision)), precision)
        if engine_sha256 := version.tags.get(ENGINE_TAG + key):
            try:
                engine = verified(self.registry.read(version, engine_path(engine_sha256)), engine_sha256, "the engine")
                self._install(Runnable(bundle, precision, engine), version.name, version.number, outgoing)
                return
            except HmdnetError as error:
                if isinstance(error, ServerError) and error.status is None:
                    raise
                log.warning("the engine of %s is of no use here, so one is built: %s", version, error)
        self._install(self.bench.build(bundle, precision), version.name, version.number, outgoing)

    def _revive(self, folder: Path, previous: Path | None) -> None:
        record = read_record(folder)
        bundle = Bundle.load(folder, record.bundle_id)
        if record.platform == self.bench.platform:
            try:
                self.slots.activate(folder, previous)
                self._now_running(record)
                return
            except (HmdnetError, FileNotFoundError) as error:
                log.warning("%s no longer runs: %s", record, describe(error))
        precision = record.precision if record.platform.is_like(self.bench.platform) else "fp32"
        self._install(self.bench.build(bundle, precision), record.name, record.version, previous)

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
