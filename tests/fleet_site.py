"""One registered model on the test server, with helpers to publish versions and enrol devices."""

import json
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from mlflow import MlflowClient

from hmdnet.edge.agent import Agent
from hmdnet.edge.config import AgentConfig
from hmdnet.edge.deployment import Choice
from hmdnet.edge.enrolment import enrol
from hmdnet.pipeline.ledger import Ledger
from hmdnet.pipeline.tracking import Run, experiment_id
from hmdnet.registry.current import open_server
from hmdnet.runtime.bundle import Bundle, sha256
from hmdnet.runtime.runnable import read_record


def new_run(client):
    return Run.create(client, experiment_id(client, "hmdnet"), "promote", {})


def variant(bundle, **changes):
    """The same networks as another bundle."""
    return Bundle.of(
        bundle.manifest.model_copy(update={"lineage": {"variant": secrets.token_hex(4)}, **changes}), bundle.files
    )


def misplaced(bundle):
    """A bundle that loads and runs, and does not find its expected boxes."""

    def moved(boxes):
        return [box.model_copy(update={"xyxy": tuple(edge + 30 for edge in box.xyxy)}) for box in boxes]

    checks = {
        name: {precision: moved(boxes) for precision, boxes in own.items()}
        for name, own in bundle.manifest.checks.items()
    }
    return variant(bundle, checks=checks)


@dataclass
class Device:
    file: Path

    @property
    def config(self):
        return AgentConfig.parse(self.file.read_bytes(), self.file)

    @property
    def state(self):
        return self.config.state_folder

    def edit(self, **changes):
        self.file.write_text(json.dumps(json.loads(self.file.read_text()) | changes))

    def once(self):
        """A fresh start of the agent, in this process."""
        return Agent(self.config).run_once()

    def installed(self, link="current"):
        return read_record(self.state / link) if (self.state / link).exists() else None

    def versions(self):
        return [record.version for link in ("current", "previous") if (record := self.installed(link))]


@dataclass
class Site:
    client: MlflowClient
    folder: Path
    name: str = field(default_factory=lambda: f"model-{secrets.token_hex(4)}")

    @property
    def ledger(self):
        return Ledger(self.client, self.name)

    def enrol(self, **settings):
        name = f"device-{secrets.token_hex(4)}"
        defaults = {"url": str(open_server()), "state_folder": self.folder / name, "poll_seconds": 0.5}
        config = AgentConfig(name=name, model=self.name, **defaults | settings)
        enrol(open_server(), config, self.folder / f"{name}.json")
        return Device(self.folder / f"{name}.json")

    def publish(self, bundle, alias="champion", platform=None, precision="fp32", engine=None):
        version, _ = self.ledger.register(new_run(self.client), bundle)
        if platform:
            self.ledger.tag(version, {"device.bench": Choice(platform=platform, precision=precision).model_dump_json()})
        if engine:
            self.ledger.attach_engine(
                version, platform.engine_key(sha256(bundle.network(precision)), precision), engine
            )
        self.ledger.move(alias, version)
        return version
