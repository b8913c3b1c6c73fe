from hmdnet.data.store import Store
from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Comparison, Verdict, load_outcome
from hmdnet.pipeline.report import Report
from hmdnet.pipeline.stage import stage


def main() -> None:
    """Say how the models and engines compare, and what to do next."""
    with stage("report") as current:
        comparison = Comparison.model_validate_json(paths.COMPARISON.read_bytes())
        verdict = Verdict.model_validate_json(paths.VERDICT.read_bytes())
        devices = {device: load_outcome(paths.DEVICES / device).result for device in verdict.devices}
        store = Store.open(paths.STORE)
        validation = store.splits["val"]
        name = next(name for name, labels in zip(validation.names, validation.labels, strict=True) if len(labels))
        picture = str(current.params.data.source / name)
        report = Report(comparison, devices, verdict, store.synthetic, picture, current.run.client.tracking_uri)

        paths.REPORT.write_text(str(report), encoding="utf-8")
        current.run.attach(paths.REPORT)
        current.parent.log(comparison.exported.metrics())
        current.close_pass()
        print(f"\n{report}")


if __name__ == "__main__":
    main()
