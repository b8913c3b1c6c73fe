"""A pass is one trip through the pipeline. `preflight` opens it, and `report` or the next pass closes it."""

import hashlib
import json
import uuid
from dataclasses import asdict, dataclass

from hmdnet.pipeline import paths
from hmdnet.pipeline.records import now
from hmdnet.registry.address import tracking_uri
from hmdnet.registry.current import require_reachable
from hmdnet.runtime.files import write_atomically


@dataclass(frozen=True)
class Pass:
    id: str
    started: int
    store: str  # a hash, as the address may hold a password

    @classmethod
    def open(cls) -> Pass:
        """Needs MLflow to answer. From then on, its silence is an outage and not a wrong address."""
        require_reachable()
        opened = cls(uuid.uuid4().hex, now(), _store())
        paths.BUILD.mkdir(exist_ok=True)
        write_atomically(paths.OPEN_PASS, [json.dumps(asdict(opened)).encode()])
        return opened

    @classmethod
    def current(cls) -> Pass:
        found = cls(**json.loads(paths.OPEN_PASS.read_bytes())) if paths.OPEN_PASS.exists() else None
        return found if found and found.store == _store() else cls.open()

    def close(self) -> None:
        paths.OPEN_PASS.unlink()


def _store() -> str:
    return hashlib.sha256(tracking_uri().encode()).hexdigest()
