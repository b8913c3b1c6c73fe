from pathlib import Path

from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Analysis, Comparison, Verdict, load_outcome
from hmdnet.pipeline.graph import read_graph
from hmdnet.pipeline.page import render_page
from hmdnet.pipeline.records import Record
from hmdnet.pipeline.report import Report
from hmdnet.pipeline.stage import stage
from hmdnet.registry.address import server_address, workspace_root
from hmdnet.runtime.bundle import Bundle


def main() -> None:
    """Say how the models and engines compare, and what to do next."""
    with stage("report") as current:
        comparison = Comparison.model_validate_json(paths.COMPARISON.read_bytes())
        verdict = Verdict.model_validate_json(paths.VERDICT.read_bytes())
        devices = {device: load_outcome(paths.DEVICES / device).result for device in verdict.devices}
        manifest = Bundle.load(paths.BUNDLE).manifest
        picture = str(paths.BUNDLE / next(iter(manifest.checks)))
        budget = current.params.budget
        report = Report(comparison, devices, verdict, budget, manifest.synthetic, picture, server_address())

        paths.REPORT.write_text(str(report), encoding="utf-8")
        analysis, params = Analysis.model_validate_json(paths.ANALYSIS.read_bytes()), current.params.flat()
        records = [record for name in read_graph(params) if (record := Record.load(name))]
        paths.REPORT_PAGE.write_text(render_page(report, analysis, records, params), encoding="utf-8")
        current.attach(paths.REPORT, paths.REPORT_PAGE)
        current.close_pass(comparison.exported.metrics())
        in_a_copy = workspace_root() != Path.cwd()  # as in a flow: the next steps would name the wrong files
        print(f"\n{report.results() if in_a_copy else report}")


if __name__ == "__main__":
    main()
