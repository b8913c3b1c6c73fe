"""The time a frame takes, from a picture file's bytes to its boxes, step by step."""

from __future__ import annotations

import itertools
from time import perf_counter
from typing import Literal, Sequence, get_args

import numpy as np

from hmdnet.runtime.detector import Detector
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.pictures import decode

Step = Literal["decode", "preparation", "inference", "nms"]
STEPS: tuple[Step, ...] = get_args(Step)
_WARM_UP_FRAMES = 10
_STRETCH_FRAMES = 50


def step_times_ms(detector: Detector, files: Sequence[bytes], frames: int, seconds: float = 0) -> np.ndarray:
    """(frames, STEPS), one frame after the other, going round the files. More frames, if `seconds` are not yet up."""
    input_wh = detector.backend.input_wh
    moments: list[tuple[float, ...]] = []
    end = perf_counter() + seconds
    for data in itertools.cycle(files):
        started = perf_counter()
        if len(moments) >= _WARM_UP_FRAMES + frames and started >= end:
            break
        picture = decode(data, "a timed picture", input_wh)
        decoded = perf_counter()
        pixels, placement = letterbox(picture, input_wh)
        prepared = perf_counter()
        outputs = detector.backend(pixels)
        inferred = perf_counter()
        detector.select(outputs, placement, detector.score_threshold)
        moments.append((started, decoded, prepared, inferred, perf_counter()))
    return np.diff(moments[_WARM_UP_FRAMES:]) * 1000


def quietest_median(times: np.ndarray) -> float:
    """Of the fastest stretch of frames. Other work only ever adds time, and can do so for most of a timing."""
    return min(float(np.median(stretch)) for stretch in np.array_split(times, max(len(times) // _STRETCH_FRAMES, 1)))
