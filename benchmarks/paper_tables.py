"""What each of the papers' tables compares, and the short schedules that let a CPU train its rows."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Row:
    changes: dict[str, Any] = field(default_factory=dict)
    pruned: bool = True


@dataclass(frozen=True)
class Table:
    preset: str
    changes: dict[str, Any]
    timed_side: int  # the paper's own input, whatever the rows were trained at
    rows: dict[str, Row]


# SGD has hardly started after a thousand steps, and its lambda of 0.0006 is meant for far more.
_SHORT = {
    "training.optimizer": "adamw",
    "training.batch_size": 8,
    "train_base.learning_rate": 0.004,
    "train_sparse.l1_lambda": 0.003,
    "train_sparse.learning_rate": 0.008,
    "finetune.learning_rate": 0.004,
}
_PLACARDS = _SHORT | {"data.size": 192, "train_base.epochs": 14, "train_sparse.epochs": 7, "finetune.epochs": 7}
_UAV = _SHORT | {
    "data.size": 256,
    "data.ignore": ["DontCare", "OtherVehicle"],
    "training.precision": "bf16",
    "training.augment.shape": 0,
    "training.augment.angle": 0,
    "training.augment.saturation": 1,
    "train_base.model": "yolov5n",
    "train_base.epochs": 15,
    "train_sparse.epochs": 5,
    "finetune.epochs": 6,
}
_DEFAULT_METHOD = {
    "budget.parameters": 150_000,
    "budget.gflops": 0.6,
    "train_sparse.method": "fade",
    "train_sparse.learning_rate": 0.002,
    "prune.ratio": None,
    "finetune.distil": True,
    "finetune.learning_rate": 0.006,
}
_AUGMENTATIONS = {"shape": 64, "angle": 5, "saturation": 1.5, "exposure": 1.5, "hue": 0.1}

TABLES = {
    "hmdnet-2": Table(
        "paper",
        _PLACARDS,
        640,
        {f"{ratio:.0%} cut": Row({"prune.ratio": ratio}) for ratio in (0.6, 0.7, 0.8)}
        | {"default method": Row(_DEFAULT_METHOD)},
    ),
    "hmdnet-3": Table(
        "paper",
        _PLACARDS,
        640,
        {
            "YOLOv5s": Row({"train_base.model": "yolov5s", "training.precision": "bf16"}, pruned=False),
            "HMD-Net": Row(pruned=False),
            "HMD-Net, 70% cut": Row(),
        },
    ),
    "obstacles-1-2": Table(
        "obstacles",
        _UAV,
        416,
        {"not pruned": Row(pruned=False)}
        | {
            f"{method} {ratio}": Row({"prune.method": method, "prune.ratio": ratio})
            for method in ("normal", "regular")
            for ratio in (0.3, 0.5)
        },
    ),
    "obstacles-3": Table(
        "obstacles",
        _UAV,
        416,
        {"none": Row()} | {name: Row({f"training.augment.{name}": value}) for name, value in _AUGMENTATIONS.items()},
    ),
}
