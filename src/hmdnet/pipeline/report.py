"""The tables and the advice that end a run."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from hmdnet.edge.messages import DeviceResult
from hmdnet.errors import printable
from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Comparison, Scores, Verdict
from hmdnet.pipeline.params import Budget
from hmdnet.pipeline.time_used import describe_time
from hmdnet.registry.address import CHAMPION, ModelUri, without_credentials
from hmdnet.tables import render_table

NEXT_STEPS = "Next:"
_MUCH_LOST = 3.0  # AP50 points


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int
    notes: Sequence[str] = ()

    def lines(self) -> list[str]:
        return [render_table(self.headings, self.rows, self.text_columns), *map(printable, self.notes)]


@dataclass(frozen=True)
class Report:
    comparison: Comparison
    devices: dict[str, DeviceResult]
    verdict: Verdict
    budget: Budget
    synthetic: bool
    picture: str  # for the example command
    server: str | None

    def __str__(self) -> str:
        return "\n".join([self.results(), NEXT_STEPS, *self._next_steps(), ""])

    def results(self) -> str:
        title = "Results on SYNTHETIC pictures, which say nothing about real roads:" if self.synthetic else "Results:"
        sections = (
            [title],
            self.models().lines(),
            self.engines().lines(),
            [self.verdict.headline()],
        )
        return "\n\n".join("\n".join(lines) for lines in sections) + "\n"

    def models(self) -> Table:
        def cells(scores: Scores | None) -> tuple[str, str]:
            return (f"{scores.ap50:.1f}", f"{scores.ap50_95:.1f}") if scores else ("-", "-")

        accuracy = (f"{split}\n{measure}" for split in ("val", "test") for measure in ("AP50", "AP50-95"))
        rows = []
        for name, row in self.comparison:
            size = f"{row.parameters / 1e6:.3f} M", f"{row.gflops:.2f}", f"{row.p50_ms:.1f}"
            rows.append((name, row.backend, *cells(row.val), *cells(row.test), *size))
        test = self.comparison.exported.test
        notes = [
            "ms: the median from a picture file's bytes to its boxes, on this machine's CPU. GFLOPs: at 640x640.",
            "Each row here and below is timed by itself, so other work on a machine distorts its times.",
            "The exported model's test AP50 has a 95% interval of {:.1f} to {:.1f}.".format(*test.ap50_interval)
            if test
            else "The dataset has no test boxes. Validation figures flatter a model, as it was chosen on them.",
        ]
        return Table(("", "runs on", *accuracy, "parameters", "GFLOPs", "ms"), rows, 2, notes)

    def engines(self) -> Table:
        rows, notes = [], []
        for device, result in self.devices.items():
            own = self.verdict.devices[device]
            for precision, engine in result.engines.items():
                gate = "fails" if own.objections[precision] else "chosen" if precision == own.precision else "passes"
                alarms = f"{engine.false_alarms} of {engine.empty_pictures}"
                network = f"{engine.network_ms:.2f}"
                times = engine.frame_ms.p50, engine.frame_ms.p95, engine.frames_per_second, engine.sensors.mean_watts
                rows.append((device, precision, gate, _figure(engine.ap50), alarms, network, *map(_figure, times)))
            mode = result.engines["fp32"].sensors.power_mode
            notes.append(
                f"{device}: {result.platform}" + (f", {mode}" if mode else "") + ("" if own.required else " (optional)")
            )
        if not any(result.engines["fp32"].empty_pictures for result in self.devices.values()):
            notes.append("False alarms were not judged: every validation picture has a marker. Add some without.")
        if self.budget.milliseconds:
            engine = self.devices[self.budget.device].engines[self.budget.precision]
            notes.append(describe_time(engine.network_ms, self.budget))
        times_headings = ("network\nms", "frame\np50 ms", "frame\np95 ms", "frames/s", "watts")
        headings = ("device", "precision", "gate", "val\nAP50", "false\nalarms", *times_headings)
        return Table(headings, rows, 3, [*notes, *self.verdict.objections()])

    def _next_steps(self) -> list[str]:
        verdict = self.verdict
        model = ModelUri(verdict.name, CHAMPION) if verdict.outcome == "champion" else paths.BUNDLE
        steps = {
            "Try it": f"hmdnet detect {shlex.quote(self.picture)} --model {model} --draw {paths.BUILD}/drawn",
            "Look closer": f"{paths.REPORT_PAGE}, in a browser",
            "See the runs": without_credentials(self.server) if self.server else "hmdnet up",
        }
        if verdict.outcome in ("awaits approval", "rolled back") and not verdict.reasons:
            steps["Roll it out"] = f"hmdnet approve {verdict.version}"
        lost = self.comparison.base.val.ap50 - self.comparison.exported.val.ap50
        if lost > _MUCH_LOST:
            steps["Improve it"] = f"pruning cost {lost:.1f} AP50: raise finetune.epochs, or prune less"
        elif verdict.reasons:
            steps["Improve it"] = "for accuracy, more pictures, train_base.epochs or data.size; for speed, prune more"
        if self.synthetic:
            steps["Use real data"] = "hmdnet init DIR --data YOUR_DATASET"
        else:
            steps["Keep this run"] = "git commit -a"
        return [f"  {name + ':':16}{step}" for name, step in steps.items()]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
