"""The report's charts, as SVG."""

import io
from collections.abc import Mapping
from contextlib import AbstractContextManager

import matplotlib
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hmdnet.pipeline.evidence import Analysis
from hmdnet.pipeline.records import Record
from hmdnet.training.gamma_bins import GAMMA_BIN_WIDTH, GAMMA_BINS

BLUE, ORANGE, GREY = "#2563a8", "#d9650b", "#b9c0c9"
# Text stays text, and a dollar sign in a user's setting starts no formula.
_STYLE = {"svg.fonttype": "none", "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def style() -> AbstractContextManager[None]:
    """Make and save figures inside this."""
    return matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]


def to_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return text.getvalue()


def curves(phases: list[Record]) -> Figure:
    figure = Figure((10, 3.4), layout="constrained")
    accuracy, loss = figure.subplots(1, 2)
    start = 0
    for phase in phases:
        epochs = start + 1 + np.arange(len(phase.epochs))
        (line,) = accuracy.plot(epochs, [epoch["val_ap50"] for epoch in phase.epochs], ".-", markersize=3)
        dashed = {"color": line.get_color(), "linestyle": "--"}
        accuracy.plot(epochs, [epoch["val_ap50_95"] for epoch in phase.epochs], **dashed)
        totals = [sum(value for name, value in epoch.items() if name.endswith("_loss")) for epoch in phase.epochs]
        loss.plot(epochs, totals, ".-", markersize=3, label=phase.stage)
        start += len(epochs)
    accuracy.set(xlabel="epoch", ylabel="validation AP50, and AP50-95 dashed", ylim=(0, 100))
    loss.set(xlabel="epoch", ylabel="training loss")
    loss.legend(frameon=False)
    for axes in (accuracy, loss):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def gamma_histograms(phases: list[Record]) -> Figure:
    """Every epoch's histogram side by side, and the first and last of sparse training on their own."""
    counts = np.array([counts for phase in phases for counts in phase.gamma_counts])
    shares, edges = 100 * counts / counts.sum(axis=1, keepdims=True), np.arange(GAMMA_BINS + 1) * GAMMA_BIN_WIDTH
    figure = Figure((10, 3.4), layout="constrained")
    history, ends = figure.subplots(1, 2)
    extent = (0.5, len(shares) + 0.5, 0, edges[-1])
    shades = history.imshow(
        shares.T, "Blues", PowerNorm(0.5), aspect="auto", origin="lower", extent=extent, interpolation="none"
    )
    history.set(xlabel="epoch", ylabel="|gamma|")
    history.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.colorbar(shades, label="% of channels")
    earlier = len(phases[0].gamma_counts) if len(phases) > 1 else 1
    ends.stairs(shares[earlier - 1], edges, fill=True, color=GREY, label=f"after epoch {earlier}")
    ends.stairs(shares[-1], edges, color=BLUE, linewidth=1.5, label=f"after epoch {len(shares)}")
    ends.set(xlabel="|gamma|", ylabel="% of channels")
    ends.legend(frameon=False)
    return figure


def widths(before: Mapping[str, int], after: Mapping[str, int]) -> Figure:
    figure = Figure((10, 4.4), layout="constrained")
    axes = figure.subplots()
    names = [group.removeprefix("backbone.").removeprefix("stages.") for group in before]
    axes.bar(names, list(before.values()), color=GREY, label="base")
    axes.bar_label(axes.bar(names, [after[group] for group in before], color=BLUE, label="pruned"), fontsize=7)
    axes.set(ylabel="channels", xmargin=0.01)
    axes.tick_params("x", labelrotation=90, labelsize=8)
    axes.legend(frameon=False)
    return figure


def precision_and_sizes(analysis: Analysis) -> Figure:
    figure = Figure((10, 3.6), layout="constrained")
    curve, sizes = figure.subplots(1, 2)
    precision, recall = analysis.at_threshold
    chosen = f"threshold {analysis.threshold:.2f}: precision {precision:.1f}, recall {recall:.1f}"
    curve.plot(analysis.recall, analysis.precision, color=BLUE)
    curve.plot(recall, precision, "o", color=ORANGE, label=chosen, clip_on=False)
    curve.set(xlabel="recall at IoU 0.5", ylabel="precision", xlim=(0, 101), ylim=(0, 102))
    curve.legend(frameon=False, loc="lower left")
    names = [f"{band.pixels}\n{band.boxes} boxes" for band in analysis.sizes]
    bars = sizes.bar(names, [band.ap50 for band in analysis.sizes], 0.6, color=GREY)
    for bar, band in zip(bars, analysis.sizes, strict=True):
        sizes.text(bar.get_center()[0], 3, f"{band.ap50:.1f}", ha="center")
    sizes.vlines(names, *zip(*(band.ap50_interval for band in analysis.sizes), strict=True), color=BLUE, linewidth=2)
    sizes.set(xlabel="marker size, in input pixels", ylabel="AP50, with its 95% interval", ylim=(0, 102))
    return figure
