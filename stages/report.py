from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Comparison, Verdict, load_outcome
from hmdnet.pipeline.report import Report
from hmdnet.pipeline.stage import stage
from hmdnet.registry.address import server_address
from hmdnet.runtime.bundle import Bundle


def main() -> None:
    """Say how the models and engines compare, and what to do next."""
    with stage("report") as current:
        comparison = Comparison.model_validate_json(paths.COMPARISON.read_bytes())
        verdict = Verdict.model_validate_json(paths.VERDICT.read_bytes())
        devices = {device: load_outcome(paths.DEVICES / device).result for device in verdict.devices}
        manifest = Bundle.load(paths.BUNDLE).manifest
        picture = str(paths.BUNDLE / next(iter(manifest.checks)))
        report = Report(comparison, devices, verdict, manifest.synthetic, picture, server_address())

        paths.REPORT.write_text(str(report), encoding="utf-8")
        current.attach(paths.REPORT)
        current.close_pass(comparison.exported.metrics())
        print(f"\n{report}")


if __name__ == "__main__":
    main()
