"""Gradients on training batches, without a step."""

import copy
from collections.abc import Iterator
from itertools import islice

import torch

from hmdnet.data.store import Split
from hmdnet.models.network import Network
from hmdnet.training.epochs import Epochs
from hmdnet.training.hardware import Hardware
from hmdnet.training.loss import detection_loss
from hmdnet.training.recipe import Recipe

_BATCHES = 50


def backward_passes(model: Network, split: Split, recipe: Recipe, hardware: Hardware) -> Iterator[Network]:
    """A copy of the model, yielded after each batch with that batch's gradients."""
    model = copy.deepcopy(model).to(hardware.device).to(memory_format=torch.channels_last).train()
    for batch in islice(Epochs(split, recipe, hardware).batches(epoch=0), _BATCHES):
        model.zero_grad()
        detection_loss(model.head, model(batch.pictures), batch).sum().backward()
        yield model
