"""Pictures a second in training at 640x640 and batch 64, with the default augmentation. It needs little but torch.

python benchmarks/gpu_training.py [--compiled] MODEL...
"""

import sys
from random import Random

import cv2
import numpy as np
import torch

from hmdnet.data.store import Split, Store
from hmdnet.data.synthetic import HEIGHT, synthetic_frame
from hmdnet.models.network import Network
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.letterbox import Placement
from hmdnet.training.anchors import fit_anchors
from hmdnet.training.augmentation import Augmentation
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import train
from hmdnet.training.recipe import Recipe

SIZE_WH, BATCH, EPOCHS = (640, 640), 64, 4
PICTURES, TIMES_AN_EPOCH = 256, 16
AUGMENTATION = Augmentation(mosaic=True, mirror=True, scale=1.7, aspect=1.3, saturation=1.5, exposure=1.5, hue=0.03)


def square_frames(count: int) -> Split:
    """Stretched, since padding would be less work."""
    frames = [synthetic_frame(Random(seed)) for seed in range(count)]
    stretch = [1, SIZE_WH[1] / HEIGHT] * 2
    labels = [
        Labels.of([np.r_[outline.min(0), outline.max(0)] * stretch for _, outline in marks], [0] * len(marks))
        for _, marks in frames
    ]
    pixels = np.stack([cv2.resize(frame, SIZE_WH) for frame, _ in frames])
    return Split(pixels, ["frame"] * count, [Placement(SIZE_WH, SIZE_WH)] * count, labels)


def rates(model: str, store: Store, compiled: bool) -> list[float]:
    """Of each epoch."""
    recipe = Recipe(EPOCHS, 0.002, BATCH, 0, AUGMENTATION, weights={"frame": TIMES_AN_EPOCH}, compiled=compiled)
    network, epochs = Network(model, 1, fit_anchors(store.splits["train"])), []
    train(network, store, recipe, Hardware.choose("cuda"), on_epoch=lambda history: epochs.append(history[-1]))
    return [epoch["pictures_per_second"] for epoch in epochs]


def main() -> None:
    store = Store(("marker",), SIZE_WH, True, "", {"train": square_frames(PICTURES), "val": square_frames(8)})
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for model in (argument for argument in sys.argv[1:] if argument != "--compiled"):
        first, *later = rates(model, store, "--compiled" in sys.argv)
        warm_up = PICTURES * TIMES_AN_EPOCH / first
        print(f"{model}: {np.median(later):.0f} pictures a second, after a first epoch of {warm_up:.0f} s", flush=True)


if __name__ == "__main__":
    main()
