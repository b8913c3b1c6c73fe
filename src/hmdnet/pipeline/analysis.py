"""Where the exported model does well and where it fails. All on validation data, since people act on what they see."""

import base64
from itertools import pairwise

import cv2
import numpy as np

from hmdnet.data.store import Split
from hmdnet.pipeline.evidence import Analysis, Mistake, SizeBand
from hmdnet.runtime.accuracy import FALSE_ALARM, Accuracy
from hmdnet.runtime.pictures import to_jpeg

_SIZE_EDGES = (0, 16, 32, 96, np.inf)  # the root of a box's area, in input pixels
_CURVE_POINTS, _MISTAKES = 400, 8
_TILE_SIDE, _LEAST_CONTEXT, _CONTEXT = 240, 64, 2.5  # a tile shows that many pixels, or times its box
_GREEN, _RED = (80, 230, 60), (60, 60, 255)


def analyse(accuracy: Accuracy, split: Split, threshold: float) -> Analysis:
    precision, recall = accuracy.curve()
    points = np.linspace(0, len(recall) - 1, min(len(recall), _CURVE_POINTS)).astype(int)
    misses, false_alarms = _mistakes(accuracy, split, threshold)
    return Analysis(
        precision=precision[points].tolist(),
        recall=recall[points].tolist(),
        threshold=threshold,
        at_threshold=accuracy.precision_recall(threshold),
        sizes=_by_size(accuracy, split),
        misses=misses,
        false_alarms=false_alarms,
    )


def _by_size(accuracy: Accuracy, split: Split) -> list[SizeBand]:
    """As in COCO, a detection belongs to the size of the box that it hit, or else to its own."""
    true_sides = [_sides(split.input_xyxy(index)) for index in range(len(split))]
    counted = np.concatenate([sides[~labels.crowd] for sides, labels in zip(true_sides, split.labels, strict=True)])
    own = [_sides(place.to_input(found.xyxy)) for place, found in zip(split.placements, accuracy.found, strict=True)]
    hit = accuracy.boxes_hit
    sides = np.where(hit >= 0, counted[hit.clip(0)], np.concatenate(own))
    found_sides = np.split(sides, np.cumsum([len(found) for found in accuracy.found])[:-1])

    bands = []
    for number, (low, high) in enumerate(pairwise(_SIZE_EDGES), 1):
        if boxes := int((np.digitize(counted, _SIZE_EDGES) == number).sum()):
            truth = [
                labels.where(labels.crowd | (np.digitize(sides, _SIZE_EDGES) == number))
                for labels, sides in zip(split.labels, true_sides, strict=True)
            ]
            found = [
                detections.where(np.digitize(sides, _SIZE_EDGES) == number)
                for detections, sides in zip(accuracy.found, found_sides, strict=True)
            ]
            within = Accuracy(truth, found, accuracy.classes)
            name = f"{low} to {high}" if high < np.inf else f"{low} and more"
            bands.append(SizeBand(pixels=name, boxes=boxes, ap50=within.ap50, ap50_interval=within.ap50_interval()))
    return bands


def _mistakes(accuracy: Accuracy, split: Split, threshold: float) -> tuple[list[Mistake], list[Mistake]]:
    """The markers with the lowest scores, largest first among equals; and the false alarms with the highest."""
    true = [(index, row) for index, labels in enumerate(split.labels) for row in np.flatnonzero(~labels.crowd)]
    found = [(index, row) for index, detections in enumerate(accuracy.found) for row in range(len(detections))]
    scores, hit = np.concatenate([detections.scores for detections in accuracy.found]), accuracy.boxes_hit
    best = np.zeros(len(true))
    best[hit[hit >= 0]] = scores[hit >= 0]
    sides = np.array([_sides(split.input_xyxy(index)[row]) for index, row in true])

    misses, false_alarms = [], []
    for number in np.lexsort((-sides, best))[: min(_MISTAKES, int((best < threshold).sum()))]:
        index, row = true[number]
        labels = split.labels[index]
        label = accuracy.classes[labels.class_ids[row]]
        misses.append(_mistake(split, index, labels.xyxy[row], label, best[number]))
    alarms = np.flatnonzero((hit == FALSE_ALARM) & (scores >= threshold))
    for number in alarms[np.argsort(-scores[alarms])[:_MISTAKES]]:
        index, row = found[number]
        detections = accuracy.found[index]
        false_alarms.append(_mistake(split, index, detections.xyxy[row], detections.labels[row], scores[number]))
    return misses, false_alarms


def _mistake(split: Split, index: int, xyxy: np.ndarray, label: str, score: float) -> Mistake:
    """A tile of what the network saw, with this box in red and the picture's true boxes in green."""
    box = split.placements[index].to_input(xyxy).reshape(2, 2)
    zoom = _TILE_SIDE / min(max(_LEAST_CONTEXT, _CONTEXT * np.ptp(box, axis=0).max()), max(split.pixels[index].shape))
    room = np.array(split.placements[index].fitted_wh) * zoom - _TILE_SIDE
    shift = -(box.mean(axis=0) * zoom - _TILE_SIDE / 2).clip(0, room.clip(0))
    to_tile = np.column_stack([np.eye(2) * zoom, shift + (zoom - 1) / 2])
    tile = cv2.warpAffine(split.pixels[index], to_tile, (_TILE_SIDE, _TILE_SIDE), flags=cv2.INTER_CUBIC)
    true_boxes = split.input_xyxy(index)[~split.labels[index].crowd].reshape(-1, 2, 2)
    for corners, colour in [*((true, _GREEN) for true in true_boxes), (box, _RED)]:
        low, high = (corners * zoom + shift).round().astype(int).tolist()
        cv2.rectangle(tile, low, high, colour, 2)
    jpeg = base64.b64encode(to_jpeg(tile, 85)).decode()
    return Mistake(picture=split.names[index], label=label, score=float(score), jpeg_base64=jpeg)


def _sides(xyxy: np.ndarray) -> np.ndarray:
    return np.sqrt((xyxy[..., 2:] - xyxy[..., :2]).prod(axis=-1))
