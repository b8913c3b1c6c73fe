"""What a step of training gets."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

_FEWEST_BOXES = 64


@dataclass(frozen=True)
class Boxes:
    """The boxes of several pictures, in one list on the host."""

    xyxy: np.ndarray  # (T, 4) in input pixels
    class_ids: np.ndarray  # (T,)
    picture_ids: np.ndarray  # (T,)
    ignored: np.ndarray  # (T,) bool: a region in which nothing counts

    @classmethod
    def joined(cls, parts: list[Boxes]) -> Boxes:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def where(self, keep: np.ndarray) -> Boxes:
        return Boxes(self.xyxy[keep], self.class_ids[keep], self.picture_ids[keep], self.ignored[keep])


@dataclass(frozen=True)
class Batch:
    pictures: Tensor  # (B, 3, H, W) BGR in 0..1
    xyxy: Tensor  # (T, 4) in input pixels
    class_ids: Tensor  # (T,)
    picture_ids: Tensor  # (T,)
    visible: Tensor  # (T,) bool: the boxes to find
    ignored: Tensor  # (T,) bool: the regions in which nothing counts

    @classmethod
    def of(cls, pictures: Tensor, boxes: Boxes) -> Batch:
        """The list is padded to a power of two with boxes that are neither, so a compiled loss meets few shapes."""
        count = len(boxes.xyxy)
        extra = max(_FEWEST_BOXES, 1 << (count - 1).bit_length()) - count
        xyxy = np.concatenate([boxes.xyxy, np.tile([0, 0, 1, 1], (extra, 1))], dtype=np.float32)
        columns = (boxes.class_ids, boxes.picture_ids, ~boxes.ignored, boxes.ignored)
        arrays = xyxy, *(np.concatenate([column, np.zeros(extra, column.dtype)]) for column in columns)
        return cls(pictures, *(send(array, pictures.device) for array in arrays))


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """Without waiting for the device. Floats arrive as float32."""
    tensor = torch.from_numpy(array.astype(np.float32) if array.dtype == np.float64 else array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
