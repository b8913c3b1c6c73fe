"""Gradients on training batches, without a step."""

import copy
from collections.abc import Iterator
from itertools import islice

import torch

from hmdnet.data.store import Split
from hmdnet.models.hmdnet import HmdNet
from hmdnet.training.augment import augment
from hmdnet.training.batches import shuffled_batches
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import Recipe
from hmdnet.training.loss import detection_loss

_BATCHES = 50


def backward_passes(model: HmdNet, split: Split, recipe: Recipe, hardware: Hardware) -> Iterator[HmdNet]:
    """A copy of the model, yielded after each batch with that batch's gradients."""
    model = copy.deepcopy(model).to(hardware.device).to(memory_format=torch.channels_last).train()
    random = torch.Generator().manual_seed(recipe.seed)
    for plain in islice(shuffled_batches(split, recipe.batch_size, hardware.device, random), _BATCHES):
        batch = augment(plain, recipe.augmentation, random)
        model.zero_grad()
        detection_loss(model.head, model(batch.pictures), batch).sum().backward()
        yield model
