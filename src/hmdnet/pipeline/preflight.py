"""Everything that can be found wrong before any work starts."""

import shutil

import torch

from hmdnet.edge.fleet import device_experiment
from hmdnet.errors import HmdnetError
from hmdnet.models.head import ANCHORS_PER_LEVEL, STRIDES
from hmdnet.models.network import Network
from hmdnet.models.pretrained import PRETRAINED
from hmdnet.pipeline import paths
from hmdnet.pipeline.budgets import budget_of
from hmdnet.pipeline.fingerprints import stage_fingerprint
from hmdnet.pipeline.ingesting import keep_decoded_pictures
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.passes import Pass
from hmdnet.pipeline.raw_data import require_tracked
from hmdnet.pipeline.torchrun import leader_address
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import narrowest_widths
from hmdnet.registry.address import LOCAL_DEVICE
from hmdnet.registry.current import open_server
from hmdnet.runtime.platforms import Platform


def preflight() -> None:
    params = Params.load(paths.PARAMS)
    for dataset in params.data.parts:
        require_tracked(dataset)
    if backend := params.benchmark.devices.get(LOCAL_DEVICE):
        Platform.here(backend)
    if budget := budget_of(params):
        with_smallest_head = Network(params.train_base.model, 1, torch.ones(len(STRIDES), ANCHORS_PER_LEVEL, 2))
        narrowest_widths(ChannelGraph.of(with_smallest_head), budget)

    if (weights := params.train_base.backbone_file) and not weights.is_file():
        raise HmdnetError(
            f"{paths.PARAMS}: train_base.backbone is {params.train_base.backbone!r}, "
            "but it should be imagenet, none or the path of an existing file"
        )
    if weights and params.train_base.model not in PRETRAINED:
        raise HmdnetError(
            f"{paths.PARAMS}: train_base.backbone names a file, but {params.train_base.model} takes no pretrained "
            "weights. Set it to none."
        )
    if params.training.hosts > 1:
        leader_address()
    Pass.open()
    for device in params.benchmark.devices.keys() - {LOCAL_DEVICE}:
        device_experiment(open_server(), device)

    keep_decoded_pictures()
    shutil.rmtree(paths.CODE, ignore_errors=True)
    paths.CODE.mkdir(parents=True)
    for script in paths.STAGES.glob("*.py"):
        (paths.CODE / script.stem).write_text(stage_fingerprint(script.stem, params))
