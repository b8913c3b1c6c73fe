"""Accuracy against time, over a sweep's experiments."""

import csv
from dataclasses import asdict, dataclass
from pathlib import Path

from matplotlib.figure import Figure

from hmdnet.pipeline import charts
from hmdnet.tables import render_table

TABLE_FILE, CHART_FILE = "results.csv", "trade-offs.png"


@dataclass(frozen=True)
class Point:
    """One experiment's engine on one device. Accuracy is on validation data, since one of them will be chosen."""

    number: int
    experiment: str
    settings: str
    device: str
    precision: str
    ap50: float
    ap50_95: float
    network_ms: float
    parameters: int
    gflops: float


def best_trade_offs(points: list[Point]) -> list[Point]:
    """Those that no other on the same device matches in accuracy in less time, fastest first."""
    best: list[Point] = []
    for point in sorted(points, key=lambda point: (point.network_ms, -point.ap50)):
        if all(point.ap50 > faster.ap50 for faster in best if faster.device == point.device):
            best.append(point)
    return best


def summarise(points: list[Point]) -> str:
    best = best_trade_offs(points)
    rows = [
        (
            *("*" if point in best else "", point.experiment, point.settings, point.device, point.precision),
            *(f"{point.ap50:.1f}", f"{point.ap50_95:.1f}", f"{point.network_ms:.2f}"),
            *(f"{point.parameters / 1e6:.3f} M", f"{point.gflops:.2f}"),
        )
        for point in points
        if point.precision == "fp32" or point in best
    ]
    figures = ("val\nAP50", "val\nAP50-95", "network\nms", "parameters", "GFLOPs")
    table = render_table(("", "experiment", "settings", "device", "precision", *figures), rows, text_columns=5)
    return f"{table}* A best trade-off: on its device, nothing faster is as accurate."


def save(points: list[Point], folder: Path) -> None:
    best = best_trade_offs(points)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / TABLE_FILE).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*asdict(points[0]), "best"])
        writer.writeheader()
        writer.writerows(asdict(point) | {"best": point in best} for point in points)
    with charts.style():
        _draw(points, best).savefig(folder / CHART_FILE, dpi=130, bbox_inches="tight")


def _draw(points: list[Point], best: list[Point]) -> Figure:
    devices = list(dict.fromkeys(point.device for point in points))
    figure = Figure((7, 4.5 * len(devices)))
    for device, (axes,) in zip(devices, figure.subplots(len(devices), squeeze=False), strict=True):
        front = [(point.network_ms, point.ap50) for point in best if point.device == device]
        axes.step(*zip(*front, strict=True), "o-", where="post", color=charts.ORANGE, label="best trade-offs", zorder=3)
        for point in (point for point in points if point.device == device):
            place = point.network_ms, point.ap50
            axes.plot(*place, "o", color=charts.GREY)
            name = str(point.number) if point.precision == "fp32" else f"{point.number} {point.precision}"
            axes.annotate(name, place, (5, -11), textcoords="offset points", fontsize=9)
        axes.set(xlabel=f"network ms on {device}", ylabel="validation AP50", xmargin=0.12, ymargin=0.12)
        axes.legend(frameon=False)
    key = dict.fromkeys(f"{point.number}: {point.settings}" for point in points)
    figure.text(0.92, 0.88, "\n".join(key), va="top", fontsize=9, linespacing=1.6)
    return figure
