"""Building and measuring a bundle's engines on this machine."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

import numpy as np

from hmdnet.edge import sensors
from hmdnet.edge.messages import DeviceResult, EngineResult, Percentiles
from hmdnet.edge.pack import Pack
from hmdnet.runtime.accuracy import AP_MIN_SCORE, Accuracy
from hmdnet.runtime.bundle import Bundle, sha256
from hmdnet.runtime.checks import WrongDetectionsError, run_checks
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.documents import Precision
from hmdnet.runtime.platforms import Platform
from hmdnet.runtime.runnable import Runnable
from hmdnet.runtime.tensorrt_build import build_engine
from hmdnet.runtime.timing import STEPS, quietest_median, step_times_ms

TIMED_FILES = 32
_TIMED_FRAMES = 300


@dataclass(frozen=True)
class Outcome:
    result: DeviceResult
    engines: dict[Precision, bytes]  # none with ONNX Runtime


@dataclass(frozen=True)
class Bench:
    platform: Platform
    timing_cache: Path

    def build(self, bundle: Bundle, precision: Precision) -> Runnable:
        if self.platform.backend == "onnxruntime":
            return Runnable(bundle, precision)
        return Runnable(bundle, precision, build_engine(bundle.network(precision), precision, self.timing_cache))

    def run(self, bundle: Bundle, pack: Pack, precisions: Sequence[Precision], seconds: float) -> Outcome:
        models = [self.build(bundle, precision) for precision in precisions]
        results = {model.precision: _measure(model, pack, seconds) for model in models}
        return Outcome(
            DeviceResult(platform=self.platform, bundle_id=bundle.id, pack_sha256=pack.sha256, engines=results),
            {model.precision: model.engine for model in models if model.engine},
        )


def timed_files(pack: Pack) -> list[bytes]:
    count = len(pack.labels)
    return list(pack.files(range(0, count, math.ceil(count / TIMED_FILES))))


def _measure(model: Runnable, pack: Pack, seconds: float) -> EngineResult:
    detector = Detector.of(model)
    try:
        run_checks(model, detector)
        check_failure = None
    except WrongDetectionsError as error:
        check_failure = str(error)

    found = list(detector.each(pack.files(range(len(pack.labels))), AP_MIN_SCORE))
    by_class = Accuracy(pack.labels, found, pack.classes) if detector.classes == pack.classes else None
    any_class = Accuracy(
        [replace(boxes, class_ids=boxes.class_ids * 0) for boxes in pack.labels],
        [replace(boxes, class_ids=boxes.class_ids * 0) for boxes in found],
        ["any"],
    )
    on_empty = [boxes for boxes, labels in zip(found, pack.labels) if not len(labels)]

    files = timed_files(pack)
    steps, readings = sensors.observe(lambda: step_times_ms(detector, files, _TIMED_FRAMES, seconds))
    frames = steps.sum(axis=1)
    return EngineResult(
        ap50=by_class.ap50 if by_class else None,
        ap50_95=by_class.ap50_95 if by_class else None,
        ap50_any_class=any_class.ap50,
        empty_pictures=len(on_empty),
        false_alarms=sum(bool((boxes.scores >= detector.score_threshold).any()) for boxes in on_empty),
        check_failure=check_failure,
        frame_ms=_percentiles(frames),
        step_ms={name: _percentiles(times) for name, times in zip(STEPS, steps.T)},
        network_ms=quietest_median(steps[:, STEPS.index("inference")]),
        frames_per_second=1000 / frames.mean(),
        sensors=readings,
        engine_sha256=sha256(model.engine) if model.engine else None,
    )


def _percentiles(times: np.ndarray) -> Percentiles:
    p50, p95, p99 = np.percentile(times, [50, 95, 99]).round(3)
    return Percentiles(p50=p50, p95=p95, p99=p99)
