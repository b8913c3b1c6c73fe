"""Our counterparts of the papers' tables. Each row is the real pipeline, with the paper's preset on a short schedule.

python benchmarks/papers.py sizes
python benchmarks/papers.py TABLE DIR DATASET [--seeds N]

DIR becomes a workspace. Give tables of one dataset the same DIR: DVC's cache then lets them share models, and lets a
table that was interrupted go on.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from paper_tables import TABLES, Row, Table

from hmdnet.data.scoring import score_detector
from hmdnet.data.store import Store
from hmdnet.export.onnx import to_onnx
from hmdnet.models.blocks import batch_norms
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.names import Architecture
from hmdnet.models.network import Network
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import edit_params
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.onnx_backend import OnnxBackend
from hmdnet.runtime.timing import quietest_median
from hmdnet.tables import render_table

_ROUNDS, _FRAMES_A_ROUND = 4, 50


@dataclass(frozen=True)
class Model:
    backend: OnnxBackend
    figures: dict[str, float]


def export(checkpoint: Checkpoint, side: int) -> Model:
    network, cost = to_onnx(replace(checkpoint, input_wh=(side, side))), ChannelGraph.of(checkpoint.model).cost()
    figures = {"M parameters": cost.parameters / 1e6, "GFLOPs": cost.gflops, "ONNX MB": len(network) / 1e6}
    return Model(OnnxBackend(network), figures)


def time_side_by_side(models: list[Model]) -> None:
    """In turns, so that whatever else the machine does meets all alike."""
    times: list[list[float]] = [[] for _ in models]
    for _ in range(_ROUNDS):
        for model, own in zip(models, times, strict=True):
            pixels = np.random.default_rng(0).integers(256, size=(*model.backend.input_wh[::-1], 3), dtype=np.uint8)
            for _ in range(_FRAMES_A_ROUND):
                started = time.perf_counter()
                model.backend(pixels)
                own.append(time.perf_counter() - started)
    for model, own in zip(models, times, strict=True):
        model.figures["network ms"] = 1000 * quietest_median(np.array(own))


def sizes() -> str:
    models = {}
    for architecture in get_args(Architecture):
        network = Network(architecture, 1, torch.ones(3, 3, 2))
        for norm in batch_norms(network):
            norm.bias.data.uniform_()  # or untrained activations shrink into subnormal numbers, which are slow
        models[architecture] = export(Checkpoint(network.eval(), ("marker",), (640, 640)), 640)
    time_side_by_side(list(models.values()))
    rows = [(name, *(f"{value:.2f}" for value in model.figures.values())) for name, model in models.items()]
    return render_table(("", *models["hmdnet"].figures), rows)


def train(table: Table, row: Row, seed: int, folder: Path) -> Model:
    subprocess.run(["git", "checkout", "--quiet", "HEAD", paths.PARAMS], cwd=folder, check=True)
    edit_params(folder / paths.PARAMS, table.changes | row.changes | {"training.seed": seed})
    stage, output = ("finetune", paths.FINETUNED) if row.pruned else ("train_base", paths.BASE)
    subprocess.run(["dvc", "repro", stage], cwd=folder, stdout=sys.stderr, check=True)
    checkpoint = Checkpoint.load(folder / output)
    model = export(checkpoint, table.timed_side)
    detector = Detector(OnnxBackend(to_onnx(checkpoint)), checkpoint.classes, 0.5)
    accuracy = score_detector(detector, Store.open(folder / paths.STORE).splits["test"])
    low, high = accuracy.ap50_interval()
    model.figures.update({"test AP50": accuracy.ap50, "95% ±": (high - low) / 2, "test AP50-95": accuracy.ap50_95})
    return model


def measure(table: Table, folder: Path, dataset: Path, seeds: int) -> str:
    if not folder.exists():
        subprocess.run(["hmdnet", "init", folder, "--data", dataset, "--preset", table.preset], check=True)
    models: dict[str, list[Model]] = {name: [] for name in table.rows}
    for seed in range(seeds):
        for name, row in table.rows.items():
            models[name].append(train(table, row, seed, folder))
    time_side_by_side([model for own in models.values() for model in own])

    rows, spreads = [], []
    for name, own in models.items():
        means = {key: np.mean([model.figures[key] for model in own]) for key in own[0].figures}
        ap50s = [model.figures["test AP50"] for model in own]
        spreads.append(np.ptp(ap50s))
        rows.append((name, *(f"{value:.2f}" for value in means.values()), " ".join(f"{ap:.1f}" for ap in ap50s)))
    return (
        render_table(("", *means, "AP50 by seed"), rows)
        + f"Means of {seeds} seeds, which differ by up to {max(spreads):.1f} AP50. Less than that is no difference.\n"
        + "95% ±: half the width of one seed's interval, over the choice of test pictures."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="table", required=True)
    commands.add_parser("sizes")
    for name in TABLES:
        command = commands.add_parser(name)
        command.add_argument("folder", metavar="DIR", type=Path)
        command.add_argument("dataset", metavar="DATASET", type=Path)
        command.add_argument("--seeds", type=int, default=2)
    given = parser.parse_args()
    print(sizes() if given.table == "sizes" else measure(TABLES[given.table], given.folder, given.dataset, given.seeds))


if __name__ == "__main__":
    main()
