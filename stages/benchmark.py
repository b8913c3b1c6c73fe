from hmdnet.data.scoring import score_detector
from hmdnet.data.store import Store
from hmdnet.edge.bench import timed_files
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.analysis import analyse
from hmdnet.pipeline.comparison import compare
from hmdnet.pipeline.devices import benchmark, validation_pack
from hmdnet.pipeline.evidence import save_outcomes
from hmdnet.pipeline.stage import stage
from hmdnet.runtime.bundle import Bundle
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.runnable import Runnable


def main() -> None:
    """Measure each precision on each device, and the exported model beside the models it came from."""
    with stage("benchmark") as current:
        settings, bundle, store = current.params.benchmark, Bundle.load(paths.BUNDLE), Store.open(paths.STORE)
        pack = validation_pack()
        outcomes = benchmark(bundle, pack, dict.fromkeys(settings.devices, settings.precisions), settings)
        base, pruned = Checkpoint.load(paths.BASE), Checkpoint.load(paths.FINETUNED)
        comparison = compare(base, pruned, bundle, store, timed_files(pack))
        detector, validation = Detector.of(Runnable(bundle)), store.splits["val"]
        analysis = analyse(score_detector(detector, validation), validation, detector.score_threshold)
        save_outcomes(outcomes, paths.DEVICES)
        paths.COMPARISON.write_text(comparison.model_dump_json(indent=2))
        paths.ANALYSIS.write_text(analysis.model_dump_json(), encoding="utf-8")

        current.log(comparison.exported.metrics())
        for device, outcome in outcomes.items():
            current.tag({f"platform.{device}": str(outcome.result.platform)})
            current.log(outcome.result.metrics(f"{device}."))
        current.attach(paths.COMPARISON, paths.DEVICES)


if __name__ == "__main__":
    main()
