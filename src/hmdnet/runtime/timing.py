"""The time a whole frame takes: from a picture file's bytes to its boxes."""

from __future__ import annotations

import itertools
import time
from typing import Sequence

import numpy as np

from hmdnet.runtime.detector import Detector

_WARM_UP_FRAMES = 10


def frame_times_ms(detector: Detector, files: Sequence[bytes], frames: int) -> np.ndarray:
    times = []
    for data in itertools.islice(itertools.cycle(files), _WARM_UP_FRAMES + frames):
        started = time.perf_counter()
        detector(data)
        times.append(time.perf_counter() - started)
    return np.array(times[_WARM_UP_FRAMES:]) * 1000
