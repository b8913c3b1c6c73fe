"""A run's report as one HTML page, which loads nothing and runs no script."""

import base64
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from hmdnet.pipeline import charts
from hmdnet.pipeline.evidence import Analysis
from hmdnet.pipeline.records import Record
from hmdnet.pipeline.report import Report, Table

_FIGURES = {"ap50": "{:.1f}", "ap50_95": "{:.1f}", "parameters": "{:,.0f}", "gflops": "{:.2f}"}


def render_page(report: Report, analysis: Analysis, records: list[Record], params: dict[str, Any]) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    phases = [record for record in records if record.epochs]
    full_width = [phase for phase in phases if phase.stage != "finetune"]
    with charts.style():
        return templates.get_template("page.html").render(
            written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            report=report,
            analysis=analysis,
            params=params,
            stages=_stages(records),
            curves=_address(charts.curves(phases)) if phases else None,
            gammas=_address(charts.gamma_histograms(full_width)) if full_width else None,
            widths=_address(charts.widths(report.comparison.base.widths, report.comparison.pruned.widths)),
            precision=_address(charts.precision_and_sizes(analysis)),
        )


def _stages(records: list[Record]) -> Table:
    rows = []
    for record in records:
        time = timedelta(seconds=round(((record.ended or record.started) - record.started) / 1000))
        figures = (form.format(record.metrics[key]) if key in record.metrics else "" for key, form in _FIGURES.items())
        rows.append((record.stage, str(time), str(len(record.epochs) or ""), *figures))
    headings = ("stage", "time", "epochs", "val AP50", "val AP50-95", "parameters", "GFLOPs")
    return Table(headings, rows, 1, ["A stage that came from DVC's cache shows the time it took when it ran."])


def _address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(charts.to_svg(figure).encode()).decode()}"
