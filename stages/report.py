from hmdnet.data.store import Store
from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Evidence, Verdict
from hmdnet.pipeline.report import render
from hmdnet.pipeline.stage import stage


def main() -> None:
    """Say how the models compare, and what to do next."""
    with stage("report") as current:
        evidence = Evidence.model_validate_json(paths.BENCHMARK.read_bytes())
        verdict = Verdict.model_validate_json(paths.VERDICT.read_bytes())
        store = Store.open(paths.STORE)
        validation = store.splits["val"]
        name = next(name for name, labels in zip(validation.names, validation.labels, strict=True) if len(labels))
        picture = str(current.params.data.source / name)
        report = render(evidence, verdict, store.synthetic, picture, current.run.client.tracking_uri)
        paths.REPORT.write_text(report, encoding="utf-8")
        current.run.attach(paths.REPORT)
        current.parent.log(evidence.exported.metrics())
        current.close_pass()
        print(f"\n{report}")


if __name__ == "__main__":
    main()
