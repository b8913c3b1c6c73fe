"""The model that frames go through, which the agent may replace at any moment."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hmdnet.roadside.event import ModelVersion
from hmdnet.roadside.source import Shot
from hmdnet.runtime.detections import Detections
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.installed import RECORD
from hmdnet.runtime.runnable import Runnable, read_record

log = logging.getLogger(__name__)

_FAINT_SHARE = 0.5  # of the threshold: enough to go on following a marker, and too little to believe in one


@dataclass(frozen=True, eq=False)
class Look:
    """What a model found in a shot, faint markers included."""

    shot: Shot
    found: Detections
    threshold: float
    model: ModelVersion


class CurrentModel:
    def __init__(self, model: str, score: float | None, side_by_side: bool) -> None:
        self._model, self._score, self._side_by_side = model, score, side_by_side
        self._load()

    @property
    def input_wh(self) -> tuple[int, int]:
        return self._loaded[0].backend.input_wh

    def __call__(self, shot: Shot) -> Look:
        detector, version = self._loaded
        threshold = self._score or detector.score_threshold
        return Look(shot, detector(shot.picture, _FAINT_SHARE * threshold), threshold, version)

    def refresh(self) -> None:
        """Call it on another thread. Frames go through the old model until the new one is warm."""
        if self._installed_folder() not in (None, self._folder):
            self._load()

    def _installed_folder(self) -> Path | None:
        folder = Path(self._model).resolve()
        return folder if (folder / RECORD).exists() else None

    def _load(self) -> None:
        folder = self._installed_folder()
        runnable = Runnable.load(folder or self._model)
        detector = Detector.of(runnable).side_by_side() if self._side_by_side else Detector.of(runnable)
        detector(np.zeros((8, 8, 3), np.uint8))
        record = read_record(folder) if folder else None
        name, number = (record.name, record.version) if record else (Path(self._model).name, None)
        self._loaded = detector, ModelVersion(name=name, version=number, bundle_id=runnable.bundle.id)
        self._folder: Path | None = folder
        log.info("detecting with %s", record or name)
        if runnable.bundle.manifest.synthetic:
            log.warning("this model was trained on synthetic pictures, and is not for real roads")
