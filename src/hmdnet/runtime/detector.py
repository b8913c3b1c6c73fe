"""From a picture to boxes."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Iterable, Iterator, Union

import numpy as np

from hmdnet.errors import HmdnetError
from hmdnet.runtime.ahead import run_ahead
from hmdnet.runtime.backend import Backend
from hmdnet.runtime.detections import Detections
from hmdnet.runtime.letterbox import Placement, letterbox
from hmdnet.runtime.nms import suppress
from hmdnet.runtime.pictures import Picture, decode, read_picture
from hmdnet.runtime.runnable import READY, Runnable

Source = Union[str, "os.PathLike[str]", bytes, np.ndarray, Picture]


@dataclass(frozen=True)
class Detector:
    """Finds markers in pictures.

    >>> detector = Detector.load()
    >>> detector("truck.jpg").xyxy
    """

    backend: Backend
    classes: tuple[str, ...]
    score_threshold: float

    @classmethod
    def load(cls, model: str | os.PathLike[str] = READY) -> Detector:
        """The ready model, a bundle's folder, an agent's `current` one, `models:/NAME@ALIAS` or `models:/NAME/3`."""
        return cls.of(Runnable.load(model))

    @classmethod
    def of(cls, model: Runnable) -> Detector:
        return cls(model.backend(), model.bundle.manifest.classes, model.bundle.manifest.score_threshold)

    def __call__(self, source: Source, score: float | None = None) -> Detections:
        """Detect in a picture's path, its file's bytes or a BGR array. `score` overrides the model's threshold."""
        if score is not None and not 0 <= score <= 1:
            raise HmdnetError(f"the score threshold must lie between 0 and 1, not {score}")
        pixels, placement = letterbox(self._picture(source), self.backend.input_wh)
        return self.select(self.backend(pixels), placement, self.score_threshold if score is None else score)

    def each(self, sources: Iterable[Source], score: float | None = None) -> Iterator[Detections]:
        """Detect in many sources, in order, on all cores. It reads a few ahead, so do not reuse one array for them."""
        if isinstance(sources, (str, bytes, os.PathLike)) or (isinstance(sources, np.ndarray) and sources.ndim < 4):
            raise HmdnetError("`each` takes several pictures, as in a list. For one, call the detector itself.")
        return (job.result() for _, job in run_ahead(partial(self.side_by_side(), score=score), sources))

    def side_by_side(self) -> Detector:
        """The same model, at its fastest when several threads call it at once."""
        return replace(self, backend=self.backend.side_by_side())

    def select(self, outputs: tuple[np.ndarray, np.ndarray], placement: Placement, score: float) -> Detections:
        """From the backend's outputs to detections in the source's pixels."""
        return placement.to_source(suppress(*outputs, self.classes, score))

    def _picture(self, source: Source) -> Picture:
        if isinstance(source, Picture):
            return source
        if isinstance(source, np.ndarray):
            return Picture.from_array(source)
        if isinstance(source, bytes):
            return decode(source, "the given bytes", self.backend.input_wh)
        if isinstance(source, (str, os.PathLike)):
            return read_picture(Path(source), self.backend.input_wh)
        raise HmdnetError(f"expected a path, a picture file's bytes or a BGR array, not {type(source).__name__}")
