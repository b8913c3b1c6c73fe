"""Where a frame's time goes, and what each way of calling a model costs beside the network alone.

python benchmarks/frame.py MODEL PICTURE...
"""

import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from hmdnet import Detector
from hmdnet.runtime.timing import step_times_ms
from hmdnet.tables import render_table

FRAMES, LARGE_FRAMES, LARGE_BYTES = 400, 40, 500_000
# In a process of its own, since a child's peak counts its parent's at the time of the fork.
PEAK_KB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True, check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def median_ms(work: Callable[[], object], repeats: int) -> float:
    return 1000 * statistics.median(timeit.repeat(work, number=1, repeat=repeats))


def command_ms(*arguments: str | os.PathLike) -> float:
    return median_ms(lambda: subprocess.run(["hmdnet", *arguments], check=True, capture_output=True), 3)


def measure(model: str, path: Path) -> dict[str, str]:
    detector, data, array = Detector.load(model), path.read_bytes(), cv2.imread(str(path))
    count = LARGE_FRAMES if len(data) > LARGE_BYTES else FRAMES
    decoding, _, network, _ = steps = np.median(step_times_ms(detector, [data], count), axis=0)
    cold = command_ms("detect", path, "--model", model)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(2 * count + 1):
            Path(folder, f"{number}{path.suffix}").write_bytes(data)
        further = (command_ms("detect", folder, "--model", model) - cold) / (2 * count)
    times = {
        "network": network,
        "decoding": decoding,
        "Detector(array)": median_ms(lambda: detector(array), count),
        "Detector(path)": median_ms(lambda: detector(path), count),
        "Detector.each(paths)": median_ms(lambda: list(detector.each([path] * count)), 3) / count,
        "hmdnet detect, each further file": further,
        "cv2.imread alone": median_ms(lambda: cv2.imread(str(path)), count // 4),
    }
    peak = subprocess.check_output([sys.executable, "-c", PEAK_KB, "hmdnet", "detect", path, "--model", model])
    return {name: f"{ms:.2f} ({ms / network:.1f}x)" for name, ms in times.items()} | {
        "outside decoding and the network": f"{1 - (decoding + network) / steps.sum():.1%}",
        "detections": str(len(detector(path))),
        "hmdnet detect, cold start": f"{cold:.0f}",
        "its peak memory, MB": f"{int(peak) / 1000:.0f}",
    }


def main() -> None:
    model, *pictures = sys.argv[1:]
    columns = [measure(model, Path(picture)) for picture in pictures]
    sizes = ["{1}x{0}".format(*cv2.imread(picture).shape) for picture in pictures]
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    print(render_table(("ms (times the network's)", *sizes), rows))
    print(f"hmdnet --help takes {command_ms('--help'):.0f} ms.")


if __name__ == "__main__":
    main()
