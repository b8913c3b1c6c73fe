"""An epoch's batches: shuffled, dealt out among the processes, and augmented."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from hmdnet.data.store import Split
from hmdnet.training.augment import augment
from hmdnet.training.batches import Batch, load_batch
from hmdnet.training.hardware import Hardware
from hmdnet.training.recipe import Recipe


def batches_per_epoch(split: Split, recipe: Recipe) -> int:
    return math.ceil(len(split) / recipe.batch_size)


def epoch_batches(split: Split, recipe: Recipe, hardware: Hardware, epoch: int) -> Iterator[Batch]:
    """This process's part of each batch. No epoch's chance depends on an earlier one's, so a run can resume at any.

    The last batch is filled up from the first pictures, so that all have one shape.
    """
    team = hardware.team
    shared = np.random.default_rng([recipe.seed, epoch])
    order = shared.permutation(len(split))
    own = torch.Generator().manual_seed(int(shared.integers(2**63, size=team.size)[team.rank]))
    for parts in np.resize(order, (batches_per_epoch(split, recipe), team.size, recipe.batch_size // team.size)):
        yield augment(load_batch(split, parts[team.rank].tolist(), hardware.device), recipe.augmentation, own)
