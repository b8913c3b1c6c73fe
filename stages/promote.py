from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Evidence
from hmdnet.pipeline.promotion import promote
from hmdnet.pipeline.stage import stage
from hmdnet.runtime.bundle import Bundle


def main() -> None:
    """Register the bundle, and make it the champion if it passes the gate."""
    with stage("promote") as current:
        evidence = Evidence.model_validate_json(paths.BENCHMARK.read_bytes())
        verdict = promote(current.run, Bundle.load(paths.BUNDLE), evidence, current.params.promote)
        paths.VERDICT.write_text(verdict.model_dump_json(indent=2))
        current.tag({"version": verdict.version})
        current.log({"passed": float(not verdict.reasons)})
        current.run.attach(paths.VERDICT)


if __name__ == "__main__":
    main()
