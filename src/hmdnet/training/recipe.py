"""The settings of one phase of training."""

from dataclasses import dataclass, field

from hmdnet.training.augment import Augmentation


@dataclass(frozen=True)
class Recipe:
    epochs: int
    learning_rate: float
    batch_size: int = 16  # of all processes together
    seed: int = 0
    augmentation: Augmentation = field(default_factory=Augmentation)
