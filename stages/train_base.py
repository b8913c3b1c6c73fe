import torch

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.hmdnet import HmdNet
from hmdnet.models.pretrained import download_weights, load_backbone
from hmdnet.pipeline import paths
from hmdnet.pipeline.phases import run_phase
from hmdnet.pipeline.stage import stage
from hmdnet.training.anchors import fit_anchors


def main() -> None:
    """Train the full-width network."""
    with stage("train_base") as current:
        phase = current.params.train_base
        store = Store.open(paths.STORE)
        torch.manual_seed(current.params.training.seed)
        model = HmdNet(len(store.classes), fit_anchors(store.splits["train"]))
        if phase.backbone != "none":
            load_backbone(model.backbone, phase.backbone_file or download_weights())
        run_phase(current, phase, Checkpoint(model, store.classes, store.input_wh), store, paths.BASE)


if __name__ == "__main__":
    main()
