"""Boxes in COCO's JSON layout. Every id counts from 1."""

from __future__ import annotations

from typing import Any, Sequence

from hmdnet.runtime.detections import ANY_CLASS, Detections, Labels


def to_coco(pictures: Sequence[Labels | Detections], classes: Sequence[str]) -> dict[str, Any]:
    annotations: list[dict[str, Any]] = []
    for image_id, boxes in enumerate(pictures, 1):
        if isinstance(boxes, Labels):
            extras = [{"iscrowd": int(crowd)} for crowd in boxes.crowd]
        else:
            extras = [{"score": score} for score in boxes.scores.tolist()]
        for (left, top, right, bottom), class_id, extra in zip(boxes.xyxy.tolist(), boxes.class_ids.tolist(), extras):
            box = {"bbox": [left, top, right - left, bottom - top], "area": (right - left) * (bottom - top), **extra}
            # COCO has no region for all classes.
            for category_id in range(1, len(classes) + 1) if class_id == ANY_CLASS else [class_id + 1]:
                annotations.append(
                    {"id": len(annotations) + 1, "image_id": image_id, "category_id": category_id, **box}
                )
    return {
        "images": [{"id": image_id} for image_id in range(1, len(pictures) + 1)],
        "annotations": annotations,
        "categories": [{"id": category_id, "name": name} for category_id, name in enumerate(classes, 1)],
    }
