"""An epoch's batches: weighted, shuffled, dealt out among the processes, and augmented."""

import math
import re
from collections.abc import Iterator

import numpy as np

from hmdnet.data.store import Split
from hmdnet.errors import HmdnetError
from hmdnet.training.augment import augment
from hmdnet.training.batches import Batch
from hmdnet.training.hardware import Hardware
from hmdnet.training.recipe import Recipe
from hmdnet.training.sources import Supply


class Epochs:
    def __init__(self, split: Split, recipe: Recipe, hardware: Hardware) -> None:
        self._recipe, self._team, self._supply = recipe, hardware.team, Supply(split, hardware.device)
        self._weights = picture_weights(split.names, recipe.weights)
        self.steps = math.ceil(self._weights.sum() / recipe.batch_size)

    def batches(self, epoch: int) -> Iterator[Batch]:
        """This process's part of each batch. No epoch's chance depends on an earlier one's, so a run can resume at any.

        The last batch is filled up from the first pictures, so that all have one shape.
        """
        recipe, team = self._recipe, self._team
        shared = np.random.default_rng([recipe.seed, epoch])
        # Marks at even steps along the weights: a picture of weight 2.5 comes two or three times.
        ends = self._weights.cumsum()
        marks = np.arange(shared.random() * min(ends[-1], 1), ends[-1])
        order = shared.permutation(np.searchsorted(ends, marks, side="right"))
        own = shared.spawn(team.size)[team.rank]
        for parts in np.resize(order, (self.steps, team.size, recipe.batch_size // team.size)):
            yield augment(self._supply(parts[team.rank]), recipe.augmentation, own)


def picture_weights(names: list[str], by_pattern: dict[str, float]) -> np.ndarray:
    """How often each picture is seen in an epoch: once, times the weight of every pattern in its name."""
    weights = np.ones(len(names))
    for pattern, weight in by_pattern.items():
        matches = np.array([bool(re.search(pattern, name)) for name in names])
        if not matches.any():
            raise HmdnetError(
                f"training.weights has {pattern}, which is in no training picture's name, such as {names[0]}"
            )
        weights[matches] *= weight
    return weights
