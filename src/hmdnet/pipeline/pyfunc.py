"""A bundle as an MLflow model, so that `mlflow.pyfunc.load_model` runs it. Nothing is pickled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
from mlflow.models import Model

from hmdnet.registry.address import BUNDLE_FOLDER
from hmdnet.runtime.bundle import Bundle
from hmdnet.runtime.detector import Detector


def save_model(bundle: Bundle, folder: Path) -> None:
    bundle.save(folder / BUNDLE_FOLDER)
    model = Model()
    # Registered versions store this module's name: it must not change.
    mlflow.pyfunc.add_to_model(model, loader_module="hmdnet.pipeline.pyfunc", data=BUNDLE_FOLDER)
    model.save(folder / "MLmodel")


@dataclass(frozen=True)
class _Wrapper:
    detector: Detector

    def predict(self, pictures: Any) -> list[list[dict[str, Any]]]:
        """A list of detections for each picture: paths, files' bytes or BGR arrays, alone, listed or as a column."""
        if hasattr(pictures, "columns"):
            pictures = pictures.iloc[:, 0]
        elif isinstance(pictures, str | Path | bytes) or (isinstance(pictures, np.ndarray) and pictures.ndim in (2, 3)):
            pictures = [pictures]
        return [self.detector(picture).to_json() for picture in pictures]


def _load_pyfunc(bundle_folder: str) -> _Wrapper:
    """MLflow calls this by name."""
    return _Wrapper(Detector.load(bundle_folder))
