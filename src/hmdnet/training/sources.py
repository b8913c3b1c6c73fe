"""The stored pictures from which batches are made."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hmdnet.data.store import Split
from hmdnet.training.batches import Boxes, send

_FREE_MEMORY_SHARE = 0.4  # of a GPU's; the rest is for training


@dataclass(frozen=True)
class Sources:
    pixels: Tensor  # (B, H, W, 3) uint8, letterboxed, on the training device
    fitted_wh: np.ndarray  # (B, 2): the part of each that is no padding
    boxes: Boxes  # in the order of their pictures


class Supply:
    """A split's pictures, which stay on the device if `spare_bytes` hold them, and are else read for each batch."""

    def __init__(self, split: Split, device: torch.device, spare_bytes: float | None = None) -> None:
        self.split, self._device = split, device
        self._fitted_wh = np.array([placement.fitted_wh for placement in split.placements])
        self._xyxy = [split.input_xyxy(index) for index in range(len(split))]
        if spare_bytes is None:
            spare_bytes = _FREE_MEMORY_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        self._resident: Tensor | None = None
        if len(split) * split.pixels[0].nbytes <= spare_bytes:
            self._resident = torch.empty((len(split), *split.pixels[0].shape), dtype=torch.uint8, device=device)
            for place, pixels in zip(self._resident, split.pixels, strict=True):
                place.copy_(torch.from_numpy(pixels))

    def __call__(self, indices: np.ndarray) -> Sources:
        if self._resident is None:
            pixels = send(self.split.pixels[indices.tolist()], self._device)
        else:
            pixels = self._resident.index_select(0, send(indices, self._device))
        labels = [self.split.labels[index] for index in indices]
        boxes = Boxes(
            np.concatenate([self._xyxy[index] for index in indices]),
            np.concatenate([own.class_ids for own in labels]),
            np.repeat(np.arange(len(indices)), [len(own) for own in labels]),
            np.concatenate([own.crowd for own in labels]),
        )
        return Sources(pixels, self._fitted_wh[indices], boxes)
