from hmdnet.data.store import Store
from hmdnet.export.packing import make_bundle
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.pipeline import paths
from hmdnet.pipeline.stage import stage
from hmdnet.registry.address import CHECKPOINT_TAG
from hmdnet.runtime.bundle import sha256


def main() -> None:
    """Pack the network as ONNX, and check its boxes against PyTorch's."""
    with stage("export") as current:
        store = Store.open(paths.STORE)
        lineage = {"data.sha256": store.digest, CHECKPOINT_TAG: sha256(paths.FINETUNED.read_bytes())}
        checkpoint, params = Checkpoint.load(paths.FINETUNED), current.params
        bundle, errors = make_bundle(checkpoint, store, params.data.one_class, lineage, params.export.max_false_alarms)
        bundle.save(paths.BUNDLE)
        print(f"wrote {paths.BUNDLE}; its boxes are within {errors['box_error_px']:.1e} px of PyTorch's")
        current.log({**errors, "score_threshold": bundle.manifest.score_threshold})
        current.attach(paths.BUNDLE)


if __name__ == "__main__":
    main()
