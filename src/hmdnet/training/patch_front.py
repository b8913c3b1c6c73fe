"""Giving hmdnet-patch HMD-Net's pretrained weights. None fit its front, so that learns to imitate HMD-Net's."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from hmdnet.data.store import Split
from hmdnet.models.blocks import Backbone
from hmdnet.models.mobilenet import REPLACED_STAGES
from hmdnet.training.augment import augment
from hmdnet.training.augmentation import Augmentation
from hmdnet.training.sources import Supply

_BATCHES, _BATCH_SIZE, _STEPS, _RATE = 64, 8, 3000, 0.03
_VARIED = Augmentation(mosaic=True, mirror=True, scale=2, saturation=1.5, exposure=1.5, hue=0.5, window=64, shrink=3)


def take_over(backbone: Backbone, donor: Backbone, split: Split, seed: int) -> float:
    """Returns the share of the variance of the donor's features that the front does not explain."""
    for ours, theirs in zip(backbone.stages[1:], donor.stages[REPLACED_STAGES:], strict=True):
        ours.load_state_dict(theirs.state_dict())

    random, supply = np.random.default_rng(seed), Supply(split, torch.device("cpu"))
    drawn = random.integers(len(split), size=(_BATCHES, _BATCH_SIZE))
    batches = [augment(supply(indices), _VARIED, random).pictures for indices in drawn]
    with torch.no_grad():
        wanted = list(map(nn.Sequential(donor.stem, *donor.stages[:REPLACED_STAGES]).eval(), batches))
        spread, mean = torch.std_mean(torch.cat(wanted), (0, 2, 3), keepdim=True)

    # It learns standardised features, and its last batch norm then takes on their scale.
    front = nn.Sequential(backbone.stem, backbone.stages[0]).to(memory_format=torch.channels_last).train()
    optimizer = torch.optim.Adam(front.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=_STEPS)
    for step in range(_STEPS):
        loss = functional.mse_loss(front(batches[step % _BATCHES]), (wanted[step % _BATCHES] - mean) / spread)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    last = backbone.stages[0].get_submodule("0.project.norm")
    last.get_parameter("weight").detach().mul_(spread.flatten())
    last.get_parameter("bias").detach().mul_(spread.flatten()).add_(mean.flatten())
    return loss.item()
