"""Every change that hmdnet makes to a registered model.

MLflow has neither transactions nor compare-and-set. So changes take turns under a lock, and each is ordered such that
a crash halfway leaves nothing that doing it again would not finish.
"""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from hmdnet.edge.deployment import ENGINE_TAG, engine_path
from hmdnet.errors import HmdnetError
from hmdnet.pipeline.git import git_tags
from hmdnet.pipeline.origins import ORIGIN_FILE, ORIGIN_TAG, Origin
from hmdnet.pipeline.pyfunc import save_model
from hmdnet.pipeline.tracking import Run
from hmdnet.registry.address import BUNDLE_TAG, CANARY, CHAMPION, CHECKPOINT_FILE, Version
from hmdnet.runtime.bundle import Bundle, sha256

GATE_TAG = "gate"  # passed or rejected
RIVAL_TAG = "gate.champion"  # the version that held the alias when the gate judged this one
WITHDRAWN_TAG = "rolled_back"
_HISTORY_TAG = "earlier_champions"  # on the model: a JSON list, oldest first
_HISTORY_LENGTH = 100
_ARTIFACTS = "model"


@dataclass(frozen=True)
class Sources:
    """What a version keeps so that it can be trained on, and made again."""

    checkpoint: bytes
    origin: Origin


@dataclass(frozen=True)
class Ledger:
    client: MlflowClient
    name: str

    def lock(self) -> FileLock:
        """By name alone, as one registry may be reached both through a server and as a file."""
        return FileLock(Path.home() / ".cache" / "hmdnet" / "locks" / self.name)

    def holder(self, alias: str) -> Version | None:
        number = self.client.get_registered_model(self.name).aliases.get(alias)
        return self.version(str(number)) if number else None

    def version(self, number: str) -> Version:
        try:
            return self._plain(self.client.get_model_version(self.name, number))
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                raise HmdnetError(f"{self.name} has no version {number}") from None
            raise

    def register(self, run: Run, bundle: Bundle, sources: Sources | None = None) -> tuple[Version, bool]:
        """The bundle's one version, and whether it is new."""
        if not self.client.search_registered_models(f"name = '{self.name}'"):
            self.client.create_registered_model(self.name)
        for known in self.client.search_model_versions(f"name = '{self.name}' and tags.`{BUNDLE_TAG}` = '{bundle.id}'"):
            return self._plain(known), False

        with tempfile.TemporaryDirectory() as scratch:
            save_model(bundle, Path(scratch, _ARTIFACTS))
            if sources:
                Path(scratch, _ARTIFACTS, CHECKPOINT_FILE).write_bytes(sources.checkpoint)
                Path(scratch, ORIGIN_FILE).write_bytes(sources.origin.encode())  # outside what devices may read
            self.client.log_artifacts(run.id, scratch)
        synthetic = bundle.manifest.synthetic
        tags = {
            BUNDLE_TAG: bundle.id,
            "data.synthetic": str(synthetic).lower(),
            **bundle.manifest.lineage,
            **git_tags(),
            **({ORIGIN_TAG: sha256(sources.origin.encode())} if sources else {}),
        }
        source = f"{self.client.get_run(run.id).info.artifact_uri}/{_ARTIFACTS}"
        description = "Trained on synthetic pictures: not for real roads." if synthetic else None
        return self._plain(
            self.client.create_model_version(self.name, source, run.id, tags, description=description)
        ), True

    def tag(self, version: Version, tags: Mapping[str, object]) -> None:
        for key, value in tags.items():
            if version.tags.get(key) != str(value):
                self.client.set_model_version_tag(self.name, version.number, key, str(value))

    def attach_engine(self, version: Version, key: str, engine: bytes) -> None:
        """The file comes before the tag that names it."""
        digest = sha256(engine)
        if version.tags.get(ENGINE_TAG + key) == digest:
            return
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, engine_path(digest))
            file.parent.mkdir()
            file.write_bytes(engine)
            run_id = self.client.get_model_version(self.name, version.number).run_id
            self.client.log_artifacts(str(run_id), scratch, _ARTIFACTS)
        self.tag(version, {ENGINE_TAG + key: digest})

    def move(self, alias: str, version: Version) -> None:
        outgoing = self.holder(alias)
        if outgoing and outgoing.number == version.number:
            return
        if outgoing and alias == CHAMPION:
            history = [number for number in self._history() if number != outgoing.number] + [outgoing.number]
            self.client.set_registered_model_tag(self.name, _HISTORY_TAG, json.dumps(history[-_HISTORY_LENGTH:]))
        self.client.set_registered_model_alias(self.name, alias, version.number)

    def roll_back(self) -> tuple[Version, Version]:
        """Withdraw the champion, and restore the last one before it. Returns both."""
        with self.lock():
            champion = self.holder(CHAMPION)
            if champion is None:
                raise HmdnetError(f"{self.name} has no {CHAMPION} to roll back")
            versions = {
                str(found.version): found for found in self.client.search_model_versions(f"name = '{self.name}'")
            }
            earlier = (
                versions[number]
                for number in reversed(self._history())
                if number in versions.keys() - {champion.number}
            )
            restored = next((self._plain(found) for found in earlier if WITHDRAWN_TAG not in found.tags), None)
            if restored is None:
                raise HmdnetError(f"{champion} stays: there is no earlier {CHAMPION} that has not been rolled back")
            self.tag(champion, {WITHDRAWN_TAG: "true"})
            if (canary := self.holder(CANARY)) and canary.number == champion.number:
                self.move(CANARY, restored)
            self.move(CHAMPION, restored)
        return champion, restored

    def withdraw_canary(self) -> tuple[Version, Version]:
        """Return the canary devices to the champion. Returns the version that they leave, and the champion."""
        with self.lock():
            canary, champion = self.holder(CANARY), self.holder(CHAMPION)
            if canary is None or champion is None or canary.number == champion.number:
                raise HmdnetError(f"{self.name} has no {CANARY} that is on trial beside a {CHAMPION}")
            self.tag(canary, {WITHDRAWN_TAG: "true"})
            self.move(CANARY, champion)
        return canary, champion

    def approve(self, number: str | None) -> Version:
        """A person's word makes a version that passed the gate the champion, even after a rollback."""
        with self.lock():
            version, champion = self.version(number) if number else self.holder(CANARY), self.holder(CHAMPION)
            reigning = champion.number if champion else ""
            if version is None or (not number and version.number == reigning):
                raise HmdnetError(f"no version of {self.name} is waiting for approval")
            if version.tags.get(GATE_TAG) != "passed":
                raise HmdnetError(f"{version} did not pass the gate: {version.tags.get('gate.reasons', 'not judged')}")
            if reigning not in (version.number, version.tags.get(RIVAL_TAG, "")):
                raise HmdnetError(
                    f"{version} was not measured against today's {CHAMPION}. Run `dvc repro` in the state that made it."
                )
            if WITHDRAWN_TAG in version.tags:
                self.client.delete_model_version_tag(self.name, version.number, WITHDRAWN_TAG)
            self.move(CANARY, version)
            self.move(CHAMPION, version)
        return version

    def _history(self) -> list[str]:
        return json.loads(self.client.get_registered_model(self.name).tags.get(_HISTORY_TAG, "[]"))

    def _plain(self, version: ModelVersion) -> Version:
        return Version(self.name, str(version.version), dict(version.tags))
