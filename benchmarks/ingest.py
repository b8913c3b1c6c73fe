"""Time the ingest stage on generated pictures from fixed cameras, against `cv2.imread` and resize on the same cores.

python benchmarks/ingest.py DIR WIDTHxHEIGHT SIZE COUNT...

SIZE is the input's long side. For each COUNT the stage runs from nothing, and again with 100 more pictures. The set has
no split, so the duplicate search and the draw are part of the time. DVC's own hashing is not. Both sides read
the files from disk, since whatever the page cache happened to hold would favour one. DIR can be used again.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from hmdnet.pipeline.ingesting import keep_decoded_pictures
from hmdnet.pipeline.params import edit_params
from hmdnet.tables import render_table

CAMERAS, ADDED = 4, 100
LABEL = (
    "<annotation><size><width>{}</width><height>{}</height></size><object><name>marker</name>"
    "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object></annotation>"
)


def texture(random: np.random.Generator, size_wh: tuple[int, int], strengths: dict[int, int]) -> np.ndarray:
    layers = (
        random.normal(0, strength, (rows, 2 * rows, 1)) * (1, 1, 1)
        + random.normal(0, strength / 4, (rows, 2 * rows, 3))
        for rows, strength in strengths.items()
    )
    return (128 + sum(cv2.resize(layer.astype(np.float32), size_wh) for layer in layers)).clip(0, 255).astype(np.uint8)


@cache
def background(camera: int, size_wh: tuple[int, int]) -> np.ndarray:
    return texture(np.random.default_rng(camera), size_wh, {4: 35, 30: 20, 200: 12, size_wh[1] // 3: 9})


def generate(folder: Path, size_wh: tuple[int, int], numbers: range) -> None:
    def write(number: int) -> None:
        random, pixels = np.random.default_rng([1, number]), background(number % CAMERAS, size_wh).copy()
        (width, height), (left, top) = (
            np.int64(random.uniform(*share, 2) * size_wh) for share in ((0.1, 0.3), (0.1, 0.6))
        )
        vehicle = texture(random, (32, 32), {2: 60, 6: 40})
        pixels[top : top + height, left : left + width] = cv2.resize(vehicle, (width, height))
        file = folder / f"camera{number % CAMERAS}-{number:06}.jpg"
        cv2.imwrite(file, pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])
        file.with_suffix(".xml").write_text(LABEL.format(*size_wh, left, top, left + width // 3, top + height // 3))

    folder.mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, numbers))


def uncache(files: list[Path]) -> None:
    os.sync()
    for file in files:
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def ingest(workspace: Path) -> tuple[float, float, int]:
    """Seconds, peak memory in MB, and the pictures that it decoded."""
    with chdir(workspace):
        keep_decoded_pictures()  # as preflight does, before DVC deletes the store
    shutil.rmtree(workspace / "build/store", ignore_errors=True)
    started = time.perf_counter()
    stage = subprocess.Popen([sys.executable, "stages/ingest.py"], cwd=workspace, stdout=subprocess.PIPE, text=True)
    output = stage.stdout.read()
    _, status, usage = os.wait4(stage.pid, 0)
    if status:
        sys.exit(output)
    return time.perf_counter() - started, usage.ru_maxrss / 1024, int(re.search(r"Decoded (\d+)", output)[1])


def plain(files: list[Path], input_wh: tuple[int, int]) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for _ in pool.map(lambda file: cv2.resize(cv2.imread(file), input_wh).shape, files):
            pass
    return time.perf_counter() - started


def main() -> None:
    workspace, (width, height) = Path(sys.argv[1]), map(int, sys.argv[2].split("x"))
    size, *counts = map(int, sys.argv[3:])
    if not workspace.exists():
        subprocess.run(["hmdnet", "init", workspace], check=True, stdout=subprocess.DEVNULL)
    edit_params(workspace / "params.yaml", {"data.source": "data/raw/set", "data.size": size})
    folder, rows = workspace / "data/raw/set", []
    for count in sorted(counts):
        for surplus in [file for file in folder.glob("*") if int(file.stem[-6:]) >= count]:
            surplus.unlink()
        generate(folder, (width, height), range(len(list(folder.glob("*.xml"))), count))
        for state in (".hmdnet", "build"):
            shutil.rmtree(workspace / state, ignore_errors=True)
        (workspace / "data/splits.jsonl").unlink(missing_ok=True)
        files = sorted(folder.glob("*.jpg"))
        uncache(files)
        reference = plain(files, (size, size * height // width))
        uncache(files)
        seconds, megabytes, _ = ingest(workspace)
        generate(folder, (width, height), range(count, count + ADDED))
        again, _, decoded = ingest(workspace)
        times = f"{seconds:.1f}", f"{1000 * seconds / count:.2f}", f"{megabytes:.0f}", f"{reference / seconds:.2f}x"
        rows.append((count, f"{files[0].stat().st_size / 1e6:.3f}", *times, f"{again:.1f}", decoded))
    headings = "pictures", "MB each", "seconds", "ms each", "peak MB", "against imread", f"+{ADDED}: seconds", "decoded"
    print(render_table(headings, rows, text_columns=0))


if __name__ == "__main__":
    main()
