"""hmdnet against Ultralytics' YOLO11n and YOLO26n: training, accuracy, and the time of a whole frame.

python benchmarks/peers.py DIR PLACARDS FRAMES_720P FRAMES_4K...

Each FRAMES is a folder of JPEGs. The peers get an environment of their own in DIR, and train there from scratch, as
does a lean model of ours. A second run keeps those, and only measures again.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

import numpy as np

import hmdnet
from hmdnet.data.reader import read_dataset
from hmdnet.export.onnx import to_onnx
from hmdnet.export.precisions import to_fp32
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline.params import edit_params
from hmdnet.runtime.runnable import READY_FOLDER
from hmdnet.tables import render_table

PEERS = ("yolo11n", "yolo26n")
ULTRALYTICS, OPENVINO = "ultralytics==8.4.255", "openvino==2026.5.1"
INPUT_WH = (640, 384)
# Like the peers, it sees each training picture once an epoch, at 320x320.
FROM_SCRATCH = {
    "data.size": 320,
    "train_base.backbone": "none",
    "train_base.epochs": 24,
    "train_base.learning_rate": 0.004,
    "budget.gflops": 0.22,
    "train_sparse.epochs": 4,
    "finetune.epochs": 50,
    "finetune.learning_rate": 0.008,
    "benchmark.precisions": ["fp32"],
}


def run(*command: object, **options) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr, **options)


def in_peers_environment(folder: Path, script: str, *arguments: object) -> None:
    python = folder / "environment/bin/python"
    if not python.exists():
        run("uv", "venv", "--no-project", "--python", sys.executable, folder / "environment")
        same = [f"{name}=={version(name)}" for name in ("onnxruntime", "torch", "faster-coco-eval", "pydantic", "rich")]
        run("uv", "pip", "install", "--python", python, ULTRALYTICS, "onnx", "onnxslim", *same, cwd=folder)
        run("uv", "pip", "install", "--python", python, "--no-deps", OPENVINO, cwd=folder)  # without its telemetry
    variables = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder)}
    variables["PYTHONPATH"] = str(Path(hmdnet.__file__).parents[1])
    run(python, Path(__file__).resolve().with_name(script), *arguments, cwd=folder, env=os.environ | variables)


def write_one_class(placards: Path, folder: Path) -> None:
    """Plain boxes of one class, so that both sides read the same labels."""
    for sample in read_dataset(placards).samples:
        picture = folder / f"{sample.split}/images" / Path(sample.file).name
        labels = folder / f"{sample.split}/labels/{picture.stem}.txt"
        for parent in (picture.parent, labels.parent):
            parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sample.file, picture)
        low, high = np.hsplit(sample.labels.xyxy / (sample.size_wh * 2), 2)
        np.savetxt(labels, np.hstack([(low + high) / 2, high - low]), "0 %.6f %.6f %.6f %.6f")
    (folder / "data.yaml").write_text("train: train/images\nval: val/images\ntest: test/images\nnames: [marker]\n")


def train_ours(folder: Path) -> None:
    workspace = folder / "scratch"
    if not workspace.exists():
        run("hmdnet", "init", workspace, "--data", folder / "data", "--preset", "synthetic")
    edit_params(workspace / "params.yaml", FROM_SCRATCH)
    run("dvc", "repro", "finetune", cwd=workspace)
    checkpoint = Checkpoint.load(workspace / "build/finetuned.safetensors")
    (folder / "hmdnet-scratch.onnx").write_bytes(to_fp32(to_onnx(replace(checkpoint, input_wh=INPUT_WH))))


def training_table(folder: Path) -> str:
    """Times include each epoch's validation, and no start-up. Rates are of training alone."""
    with (folder / "scratch/build/logs/train_base/epochs.csv").open() as file:
        ours = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]
    rate = np.median([row["pictures_per_second"] for row in ours])
    moments = list(accumulate(row["seconds"] for row in ours))
    final = (f"{ours[-1][key]:.1f}" for key in ("val_ap50", "val_ap50_95"))
    rows = [("hmdnet, unpruned", f"{moments[-1]:.0f}", *final, f"{rate:.0f}", "", "")]
    for name in PEERS:
        peer = json.loads((folder / f"{name}.json").read_text())

        def reached(key: str, peer: dict = peer) -> str:
            moment = next((at for at, row in zip(moments, ours, strict=True) if row[key] >= peer[key]), None)
            return f"{moment:.0f} s ({moment / peer['seconds']:.2f})" if moment else "never"

        figures = f"{peer['seconds']:.0f}", f"{peer['val_ap50']:.1f}", f"{peer['val_ap50_95']:.1f}"
        speed = f"{peer['pictures_per_second']:.0f} ({rate / peer['pictures_per_second']:.1f}x)"
        rows.append((name, *figures, speed, reached("val_ap50"), reached("val_ap50_95")))
    columns = "from scratch", "seconds", "val AP50", "val AP50-95", "pictures/s", "we reach its AP50", "its AP50-95"
    return render_table(columns, rows)


def main() -> None:
    folder, placards, *frames = (Path(argument).resolve() for argument in sys.argv[1:])
    if not (folder / "data/data.yaml").exists():
        write_one_class(placards, folder / "data")
    for name in PEERS:
        if not (folder / f"{name}.json").exists():
            in_peers_environment(folder, "peer_training.py", name, *INPUT_WH)
    if not (folder / "hmdnet-scratch.onnx").exists():
        train_ours(folder)
    shutil.copyfile(READY_FOLDER / "fp32.onnx", folder / "hmdnet-ready.onnx")
    in_peers_environment(folder, "peer_race.py", *frames)
    print(training_table(folder), (folder / "race.txt").read_text(), sep="\n")


if __name__ == "__main__":
    main()
