"""A tiny, fast hazmat-marker detector, and the pipeline that makes it."""

from __future__ import annotations

import gc
import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from hmdnet.errors import HmdnetError

if TYPE_CHECKING:
    from hmdnet.cargo.reader import CargoReader
    from hmdnet.runtime.detections import Detections
    from hmdnet.runtime.detector import Detector

__all__ = ["CargoReader", "Detections", "Detector", "HmdnetError"]

# These libraries report their use to their makers unless told otherwise before they load.
for _switch in (
    "DO_NOT_TRACK",
    "DVC_NO_ANALYTICS",
    "HF_HUB_DISABLE_TELEMETRY",
    "MLFLOW_DISABLE_TELEMETRY",
    "ORT_DISABLE_TELEMETRY",
):
    os.environ.setdefault(_switch, "1")

if "DVC_STAGE" in os.environ:
    # A stage imports a million objects, and would spend a quarter of its start looking for garbage among them.
    gc.set_threshold(100_000)

# Imported on first use, so that `hmdnet --help` and training need no ONNX Runtime.
_LAZY = {
    "CargoReader": "hmdnet.cargo.reader",
    "Detections": "hmdnet.runtime.detections",
    "Detector": "hmdnet.runtime.detector",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'hmdnet' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
