"""The record that an agent keeps beside a bundle that it has installed."""

from typing import Optional

from hmdnet.runtime.documents import Document, Precision, Sha256
from hmdnet.runtime.platforms import Platform

RECORD = "installed.json"
ENGINE = "engine.plan"


class Installed(Document):
    name: str
    version: str
    bundle_id: Sha256
    precision: Precision
    platform: Platform
    engine_sha256: Optional[Sha256] = None  # None with ONNX Runtime, which runs the bundle's own file

    def __str__(self) -> str:
        return f"version {self.version} of {self.name} ({self.precision}, {self.platform.backend})"
