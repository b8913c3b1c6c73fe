"""The page that ends a retrain in Prefect's UI."""

import json
import os
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from hmdnet.orchestration.clone import Clone
from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Verdict
from hmdnet.pipeline.records import Record
from hmdnet.pipeline.report import NEXT_STEPS
from hmdnet.registry.address import server_address, without_credentials
from hmdnet.text import read_text


@dataclass(frozen=True)
class Summary:
    verdict: Verdict
    report: str
    pass_id: str
    experiment: str
    changes: dict[str, Any]
    ignored_edits: list[str]

    @classmethod
    def read(cls, clone: Clone, experiment: str, changes: dict[str, Any]) -> Summary:
        verdict = Verdict.model_validate_json((clone.root / paths.VERDICT).read_bytes())
        report = read_text(clone.root / paths.REPORT).rpartition(NEXT_STEPS)[0]  # those are for a workspace
        record = Record.load("report", clone.root)
        assert record
        return cls(verdict, report, record.tags["pass"], experiment, changes, clone.ignored_edits())

    def markdown(self) -> str:
        verdict = self.verdict
        settings = "\n".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in self.changes.items())
        parts = [f"# Version {verdict.version}: {verdict.outcome}"]
        if server := os.environ.get("HMDNET_MLFLOW_UI_URL") or server_address():
            mlflow = f"{without_credentials(server).rstrip('/')}/#"
            parts.append(
                f"In MLflow: [the version]({mlflow}/models/{verdict.name}/versions/{verdict.version}) and "
                f"[the run]({mlflow}/runs/{self.pass_id})."
            )
        parts += [_verbatim(self.report), "## Settings"]
        parts += ["As in params.yaml, but for:", _verbatim(settings)] if settings else ["As in params.yaml."]
        if self.ignored_edits:
            parts += ["**Changes to these files were not used**, as they are not committed:"]
            parts += [_verbatim("\n".join(self.ignored_edits))]
        parts.append(
            f"`hmdnet restore {verdict.version}` brings back what made this version. The run is also a DVC experiment: "
            f"`dvc exp apply {self.experiment}` brings it back **over** uncommitted edits and untracked pictures."
        )
        return "\n\n".join(parts)


def _verbatim(text: str) -> str:
    """An indented block, which unlike a fence no text can end."""
    return indent(text.strip("\n"), "    ")
