"""Finding the model that a user names."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from hmdnet.runtime.backend import Backend
from hmdnet.runtime.bundle import Bundle, verified
from hmdnet.runtime.documents import Precision
from hmdnet.runtime.installed import ENGINE, RECORD, Installed
from hmdnet.runtime.onnx_backend import OnnxBackend
from hmdnet.runtime.tensorrt_backend import TensorRtBackend

READY = "ready"  # as a MODEL: the bundle inside the package
READY_FOLDER = Path(__file__).parents[1] / READY


@dataclass(frozen=True)
class Runnable:
    """A bundle, and how to run it."""

    bundle: Bundle
    precision: Precision = "fp32"
    engine: bytes | None = None  # a TensorRT plan; without one, ONNX Runtime runs the bundle's file

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> Runnable:
        """`ready`, a bundle's folder, an agent's `current` folder, `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
        if model == READY:
            return cls(Bundle.load(READY_FOLDER))
        if os.fspath(model).startswith("models:"):
            # A bundle in a folder starts sooner without the HTTP and SQLite libraries.
            from hmdnet.runtime.registered import load_registered  # noqa: PLC0415

            return cls(load_registered(os.fspath(model)))
        if not Path(model, RECORD).exists():
            return cls(Bundle.load(Path(model)))
        # Follow the link once, in case the agent moves it meanwhile.
        folder = Path(model).resolve()
        record = read_record(folder)
        bundle = Bundle.load(folder, record.bundle_id)
        if record.engine_sha256 is None:
            return cls(bundle, record.precision)
        return cls(
            bundle, record.precision, verified((folder / ENGINE).read_bytes(), record.engine_sha256, folder / ENGINE)
        )

    def backend(self) -> Backend:
        return TensorRtBackend(self.engine) if self.engine else OnnxBackend(self.bundle.network(self.precision))


def read_record(folder: Path) -> Installed:
    return Installed.parse((folder / RECORD).read_bytes(), folder / RECORD)
