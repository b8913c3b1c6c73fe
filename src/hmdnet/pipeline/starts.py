"""The weights that the pipeline starts from: a new network, or a registered version's."""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from hmdnet.data.store import Store
from hmdnet.errors import HmdnetError
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.names import Architecture
from hmdnet.models.network import Network
from hmdnet.models.pretrained import PRETRAINED
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import BasePhase, Training
from hmdnet.registry.address import CHECKPOINT_FILE, CHECKPOINT_TAG, ModelUri
from hmdnet.registry.current import open_registry
from hmdnet.runtime.bundle import verified
from hmdnet.training.anchors import fit_anchors
from hmdnet.training.patch_front import take_over


def blank_network(store: Store, architecture: Architecture, seed: int, shrink: float = 1.0) -> Checkpoint:
    torch.manual_seed(seed)
    model = Network(architecture, len(store.classes), fit_anchors(store.splits["train"], shrink))
    return Checkpoint(model, store.classes, store.input_wh)


def new_network(store: Store, phase: BasePhase, settings: Training) -> Checkpoint:
    seed = settings.seed
    start = blank_network(store, phase.model, seed, settings.augment.shrink)
    if phase.backbone == "none":
        return start
    donor = blank_network(store, "hmdnet", seed).model if phase.model == "hmdnet-patch" else start.model
    if pretrained := PRETRAINED.get(donor.architecture):
        pretrained.load_into(donor, phase.backbone_file or pretrained.download())
    else:
        print(f"{phase.model} has no pretrained backbone, so it starts from scratch", flush=True)
    if donor is not start.model:
        take_over(start.model.backbone, donor.backbone, store.splits["train"], seed)
    return start


def registered_network(store: Store, name: str, number: int) -> Checkpoint:
    place, registry = f"{paths.PARAMS}: train_base.start_from is {number}", open_registry()
    version = registry.resolve(ModelUri(name, version=str(number)))
    if version is None or CHECKPOINT_TAG not in version.tags:
        raise HmdnetError(f"{place}, but {registry} has no such version of {name} from this pipeline")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, CHECKPOINT_FILE)
        weights = registry.read(version, CHECKPOINT_FILE)
        file.write_bytes(verified(weights, version.tags[CHECKPOINT_TAG], f"the checkpoint of {version}"))
        start = Checkpoint.load(file)
    if start.classes != store.classes:
        raise HmdnetError(
            f"{place}, whose classes are {', '.join(start.classes)}. The data's are {', '.join(store.classes)}, "
            "so it takes a full training: set start_from to null."
        )
    start.model.head.anchors_wh *= max(store.input_wh) / max(start.input_wh)
    return replace(start, input_wh=store.input_wh)
