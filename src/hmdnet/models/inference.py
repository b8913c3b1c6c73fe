"""Running a PyTorch model on letterboxed pixels."""

from dataclasses import dataclass

import numpy as np
import torch

from hmdnet.models.network import Network, to_input


@torch.no_grad()
def predict(model: Network, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes (B, N, 4) and scores (B, N, classes) for (B, H, W, 3) uint8, from a model in evaluation mode."""
    pictures = to_input(torch.tensor(pixels, device=model.head.anchors_wh.device))
    xyxy, scores = model.head.decode(model(pictures), model.head.priors((pixels.shape[2], pixels.shape[1])))
    return xyxy.cpu().numpy(), scores.cpu().numpy()


@dataclass
class TorchBackend:
    """Lets a Detector run a model that has not been exported."""

    model: Network
    input_wh: tuple[int, int]
    name: str = "pytorch"

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xyxy, scores = predict(self.model, pixels[None])
        return xyxy[0], scores[0]

    def side_by_side(self) -> TorchBackend:
        return self
