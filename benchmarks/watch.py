"""`hmdnet watch`: its events on generated traffic, its speed beside `detect`, and its memory over a long run.

python benchmarks/watch.py DIR MODEL events|speed|memory [SEED]

MODEL was trained on the synthetic sample. Choices were made on the clip of seed 1; the default is 0.
"""

import json
import statistics
import subprocess
import sys
import time
import timeit
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import psutil
import traffic

from hmdnet.tables import render_table

VEHICLES, TURNS, LONG_FRAMES = 50, 5, 100_000
TIMED_FRAMES = {(1920, 1080): 1000, (3840, 2160): 400}


def write_clip(path: Path, frames: Iterable[np.ndarray], size_wh: tuple[int, int] = (640, 360)) -> None:
    """As H.264, like a camera's, which takes FFmpeg's own program."""
    given = f"-f rawvideo -pix_fmt bgr24 -s 640x360 -r {traffic.RATE} -i -"
    wanted = "-s {}x{} -pix_fmt yuv420p -c:v libx264 -preset superfast -crf 26".format(*size_wh)
    with subprocess.Popen(["ffmpeg", *f"-y -v error {given} {wanted}".split(), path], stdin=subprocess.PIPE) as ffmpeg:
        ffmpeg.stdin.writelines(frame.tobytes() for frame in frames)


def hmdnet(command: str, clip: Path, model: str) -> list:
    return ["hmdnet", command, clip, "--model", model, *["--events", clip.with_suffix("")] * (command == "watch")]


def events(folder: Path, model: str, seed: int) -> None:
    vehicles, clip, truth = traffic.vehicles(VEHICLES, seed), folder / f"traffic-{seed}.mp4", []
    write_clip(clip, (truth.append(outlines) or frame for frame, outlines in traffic.frames(vehicles, seed)))

    def vehicle_of(event: dict) -> traffic.Vehicle | None:
        """The one that has a marker under the middle of the event's surest box."""
        box = max((marker for marker in event["markers"] if marker["xyxy"]), key=lambda marker: marker["score"])["xyxy"]
        middle = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        for vehicle, outlines in truth[event["frame"]].items():
            if any(cv2.pointPolygonTest(outline, middle, False) >= 0 for outline in outlines):
                return vehicle
        return None

    counts = Counter(
        map(vehicle_of, map(json.loads, subprocess.check_output(hmdnet("watch", clip, model)).splitlines()))
    )
    each = Counter(min(counts[vehicle], 2) for vehicle in vehicles if vehicle.has_markers)
    print(f"Of {each.total()} vehicles with markers, {each[1]} got one event, {each[0]} none and {each[2]} several.")
    print(f"{counts[None]} false events, among {VEHICLES - each.total()} other vehicles in {len(truth)} frames.")


def speed(folder: Path, model: str, seed: int) -> None:
    """Whole commands, with their start-up, in turns."""
    rows = []
    for size_wh, count in TIMED_FRAMES.items():
        clip = folder / "{}x{}.mp4".format(*size_wh)
        if not clip.exists():
            frames = traffic.frames(traffic.vehicles(VEHICLES, seed), seed)
            write_clip(clip, (frame for frame, _ in islice(frames, count)), size_wh)

        def rate(command: str, clip: Path = clip, count: int = count) -> float:
            arguments = hmdnet(command, clip, model)
            return count / timeit.timeit(lambda: subprocess.run(arguments, check=True, capture_output=True), number=1)

        detect, watch = np.array([(rate("detect"), rate("watch")) for _ in range(TURNS)]).T
        shares = watch / detect
        share = f"{np.median(shares):.0%} ({shares.min():.0%} to {shares.max():.0%})"
        rows.append((clip.stem, f"{np.median(detect):.0f}", f"{np.median(watch):.0f}", share))
    print(render_table(("frames a second", "detect", "watch", "watch's share"), rows))


def memory(folder: Path, model: str, seed: int) -> None:
    short, long, count = folder / "short.mp4", folder / "long.mp4", 1000
    write_clip(short, (frame for frame, _ in islice(traffic.frames(traffic.vehicles(VEHICLES, seed), seed), count)))
    loop = ["-stream_loop", str(LONG_FRAMES // count - 1), "-i", short, "-c", "copy"]
    subprocess.run(["ffmpeg", "-y", "-v", "error", *loop, long], check=True)
    process, sizes = psutil.Popen(hmdnet("watch", long, model), stdout=subprocess.DEVNULL), []
    while process.poll() is None:
        sizes.append(process.memory_info().rss / 1e6)
        time.sleep(0.5)
    print("MB in each tenth of the run:", *(f"{statistics.median(part):.0f}" for part in np.array_split(sizes, 10)))


if __name__ == "__main__":
    directory, bundle, job, *given_seed = sys.argv[1:]
    Path(directory).mkdir(parents=True, exist_ok=True)
    {"events": events, "speed": speed, "memory": memory}[job](Path(directory), bundle, int(*given_seed))
