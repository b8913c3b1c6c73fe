"""Scoring a PyTorch model on a split, with the runtime's own NMS and AP."""

from hmdnet.data.store import Split
from hmdnet.models.inference import predict
from hmdnet.models.network import Network
from hmdnet.runtime.accuracy import AP_MIN_SCORE, Accuracy
from hmdnet.runtime.nms import suppress

_BATCH = 8


def score(model: Network, split: Split, classes: tuple[str, ...]) -> Accuracy:
    found = [
        suppress(xyxy, scores, classes, AP_MIN_SCORE)
        for start in range(0, len(split), _BATCH)
        for xyxy, scores in zip(*predict(model, split.pixels[start : start + _BATCH]), strict=True)
    ]
    placed = [placement.to_source(boxes) for placement, boxes in zip(split.placements, found, strict=True)]
    return Accuracy(split.labels, placed, classes)
