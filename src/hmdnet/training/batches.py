"""Batches of pictures and boxes, read from the store."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hmdnet.data.store import Split
from hmdnet.models.network import to_input


@dataclass(frozen=True)
class Batch:
    """Pictures with all their T boxes in one list. Boxes are masked, never removed, so no shape waits for a GPU."""

    pictures: Tensor  # (B, 3, H, W) BGR in 0..1
    xyxy: Tensor  # (T, 4) in input pixels
    class_ids: Tensor  # (T,)
    picture_ids: Tensor  # (T,)
    visible: Tensor  # (T,) bool: the boxes to find
    ignored: Tensor  # (T,) bool: the regions in which nothing counts


def load_batch(split: Split, indices: list[int], device: torch.device) -> Batch:
    def send(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device, non_blocking=True)

    labels = [split.labels[index] for index in indices]
    picture_ids = np.repeat(np.arange(len(indices)), [len(boxes) for boxes in labels])
    crowd = np.concatenate([boxes.crowd for boxes in labels])
    return Batch(
        to_input(send(split.pixels[indices])),
        send(np.concatenate([split.input_xyxy(index) for index in indices], dtype=np.float32)),
        send(np.concatenate([boxes.class_ids for boxes in labels])),
        send(picture_ids),
        send(~crowd),
        send(crowd),
    )
