"""The table and the advice that end a run."""

import shlex

from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Evidence, Scores, Verdict
from hmdnet.registry.address import CHAMPION, SQLITE, ModelUri, without_credentials
from hmdnet.tables import render_table

_MUCH_LOST = 3.0  # AP50 points


def render(evidence: Evidence, verdict: Verdict, synthetic: bool, picture: str, tracking_uri: str) -> str:
    """`picture` is any picture of the dataset, for the example command."""
    test = evidence.exported.test
    lines = [
        "Results on SYNTHETIC pictures, which say nothing about real roads:" if synthetic else "Results:",
        "",
        _table(evidence),
        "ms: the median from a picture file's bytes to its boxes, on this machine's CPU "
        f"(exported p95: {evidence.exported.p95_ms:.1f}). GFLOPs: at 640x640.",
        "The exported model's test AP50 has a 95% interval of {:.1f} to {:.1f}.".format(*test.ap50_interval)
        if test
        else "The dataset has no labelled test pictures. Validation figures flatter a model, as it was chosen on them.",
        "",
        _outcome(verdict),
        "",
        "Next:",
        *(f"  {step}" for step in _next_steps(evidence, verdict, synthetic, picture, tracking_uri)),
    ]
    return "\n".join(lines) + "\n"


def _table(evidence: Evidence) -> str:
    def cells(scores: Scores | None) -> tuple[str, str]:
        return (f"{scores.ap50:.1f}", f"{scores.ap50_95:.1f}") if scores else ("-", "-")

    headings = ("", "runs on", "val\nAP50", "val\nAP50-95", "test\nAP50", "test\nAP50-95", "parameters", "GFLOPs", "ms")
    rows = []
    for name, row in {"base": evidence.base, "pruned": evidence.pruned, "exported": evidence.exported}.items():
        size = f"{row.parameters / 1e6:.3f} M", f"{row.gflops:.2f}", f"{row.p50_ms:.1f}"
        rows.append((name, row.backend, *cells(row.val), *cells(row.test), *size))
    return render_table(headings, rows)


def _outcome(verdict: Verdict) -> str:
    registered = "Registered" if verdict.newly_registered else "Already registered"
    subject = f"{registered} as version {verdict.version} of {verdict.name}."
    if not verdict.reasons:
        return f"{subject} It passed the gate and is the {CHAMPION}."
    standing = (
        f"Version {verdict.champion} stays the {CHAMPION}." if verdict.champion else f"There is no {CHAMPION} yet."
    )
    return f"{subject} The gate REJECTED it: {'; '.join(verdict.reasons)}. {standing}"


def _next_steps(evidence: Evidence, verdict: Verdict, synthetic: bool, picture: str, tracking_uri: str) -> list[str]:
    model = paths.BUNDLE if verdict.reasons else ModelUri(verdict.name, CHAMPION)
    browse = f"mlflow ui --backend-store-uri {shlex.quote(tracking_uri)}"
    steps = [
        f"Try it:         hmdnet detect {shlex.quote(picture)} --model {model} --draw {paths.BUILD}/drawn",
        f"See the runs:   {browse if tracking_uri.startswith(SQLITE) else without_credentials(tracking_uri)}",
    ]
    lost = evidence.base.val.ap50 - evidence.exported.val.ap50
    if lost > _MUCH_LOST:
        steps.append(
            f"Pruning cost {lost:.1f} AP50: raise finetune.epochs or the budget in params.yaml, then dvc repro"
        )
    elif verdict.reasons:
        steps.append(
            "Improve it:     add pictures, or raise train_base.epochs or data.size in params.yaml, then dvc repro"
        )
    if synthetic:
        return [*steps, "Use real data:  hmdnet init DIR --data YOUR_DATASET"]
    return [*steps, "Keep this run:  git commit -a"]
