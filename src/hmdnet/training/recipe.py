"""The settings of one phase of training."""

from dataclasses import dataclass, field
from typing import Literal

from hmdnet.training.augmentation import Augmentation

OptimizerName = Literal["adamw", "sgd"]


@dataclass(frozen=True)
class Recipe:
    epochs: int
    learning_rate: float
    batch_size: int = 16  # of all processes together
    seed: int = 0
    augmentation: Augmentation = field(default_factory=Augmentation)
    optimizer: OptimizerName = "adamw"
    gamma_penalty: float = 0.0  # the papers' lambda, which weighs the L1 norm of every batch norm's gamma
    weights: dict[str, float] = field(default_factory=dict)  # of the pictures whose names hold each pattern
    compiled: bool = False
