"""The part of preflight that needs torch."""

import torch

from hmdnet.errors import HmdnetError
from hmdnet.models.head import ANCHORS_PER_LEVEL, STRIDES
from hmdnet.models.network import Network
from hmdnet.models.pretrained import PRETRAINED
from hmdnet.pipeline import paths
from hmdnet.pipeline.budgets import budget_of
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.torchrun import leader_address
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import narrowest_widths


def check_training(params: Params) -> None:
    if budget := budget_of(params):
        with_smallest_head = Network(params.train_base.model, 1, torch.ones(len(STRIDES), ANCHORS_PER_LEVEL, 2))
        narrowest_widths(ChannelGraph.of(with_smallest_head), budget)
    if params.train_base.backbone_file and params.train_base.model not in PRETRAINED:
        raise HmdnetError(
            f"{paths.PARAMS}: train_base.backbone names a file, but {params.train_base.model} takes no pretrained "
            "weights. Set it to none."
        )
    if params.training.hosts > 1:
        leader_address()
