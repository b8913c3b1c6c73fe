from hmdnet.pipeline import paths
from hmdnet.pipeline.devices import validation_pack
from hmdnet.pipeline.evidence import load_outcome
from hmdnet.pipeline.ledger import Sources
from hmdnet.pipeline.origins import Origin
from hmdnet.pipeline.promotion import Promotion
from hmdnet.pipeline.stage import stage
from hmdnet.runtime.bundle import Bundle


def main() -> None:
    """Register the bundle with its engines, and make it the champion if it passes the gate."""
    with stage("promote") as current:
        params = current.params
        outcomes = {device: load_outcome(paths.DEVICES / device) for device in params.benchmark.devices}
        sources = Sources(paths.FINETUNED.read_bytes(), Origin.capture(params.data.parts))
        promotion = Promotion(
            current.mirror.run(), Bundle.load(paths.BUNDLE), outcomes, params, validation_pack, sources
        )
        verdict = promotion.decide()
        paths.VERDICT.write_text(verdict.model_dump_json(indent=2))
        current.tag({"version": verdict.version, "outcome": verdict.outcome, "reasons": verdict.explain()})
        current.log({"passed": float(not verdict.reasons)})
        current.attach(paths.VERDICT)


if __name__ == "__main__":
    main()
