from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.measuring import measure_all
from hmdnet.pipeline.stage import stage
from hmdnet.runtime.bundle import Bundle


def main() -> None:
    """Measure the exported model's own accuracy and speed, beside the models it came from."""
    with stage("benchmark") as current:
        base, pruned = Checkpoint.load(paths.BASE), Checkpoint.load(paths.FINETUNED)
        bundle, store = Bundle.load(paths.BUNDLE), Store.open(paths.STORE)
        evidence = measure_all(base, pruned, bundle, store, current.params.data.source)
        paths.BENCHMARK.write_text(evidence.model_dump_json(indent=2))
        current.tag({"device": evidence.device, "backend": evidence.exported.backend})
        current.log(evidence.exported.metrics())
        current.run.attach(paths.BENCHMARK)


if __name__ == "__main__":
    main()
