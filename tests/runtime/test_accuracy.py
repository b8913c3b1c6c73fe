import json

import numpy as np
import pytest

from hmdnet.runtime.accuracy import Accuracy
from hmdnet.runtime.detections import ANY_CLASS, Detections, Labels

A, B, ELSEWHERE = (0, 0, 10, 10), (20, 20, 30, 30), (50, 50, 60, 60)


def found(*rows):
    boxes, scores, class_ids = zip(*rows, strict=True) if rows else ((), (), ())
    return Detections(np.array(boxes, float).reshape(-1, 4), np.array(scores), np.array(class_ids, int), ())


@pytest.mark.parametrize(
    ("rows", "ap50"),
    [
        ([], 0),
        ([(A, 0.9, 0), (B, 0.8, 0)], 100),
        ([(A, 0.9, 0)], 100 * 51 / 101),
        ([(A, 0.9, 0), (ELSEWHERE, 0.8, 0), (B, 0.7, 0)], 100 * (51 + 50 * 2 / 3) / 101),
        ([(A, 0.9, 1), (B, 0.8, 1)], 0),
    ],
)
def test_ap50_as_worked_out_on_paper(rows, ap50):
    accuracy = Accuracy([Labels.of([A, B], [0, 0])], [found(*rows)], ["used", "unused"])
    assert accuracy.ap50 == pytest.approx(ap50)
    assert accuracy.weighted_ap50(np.ones(1, int)) == pytest.approx(ap50)


def test_threshold_lies_in_the_gap_between_hits_and_false_alarms():
    detections = found((A, 0.9, 0), (B, 0.7, 0), (ELSEWHERE, 0.1, 0))
    accuracy = Accuracy([Labels.of([A, B], [0, 0])], [detections], ["marker"])
    assert accuracy.best_threshold() == pytest.approx(0.4)
    assert accuracy.precision_recall(0.8) == (100, 50)
    assert accuracy.precision_recall(0.05) == pytest.approx((200 / 3, 100))


def test_a_false_alarm_in_an_empty_picture_counts():
    accuracy = Accuracy([Labels.of([A], [0]), Labels.of()], [found((A, 0.5, 0)), found((A, 0.9, 0))], ["marker"])
    assert accuracy.ap50 == pytest.approx(50)


def test_interval_narrows_with_more_pictures():
    def width(pictures):
        accuracy = Accuracy([Labels.of([A], [0])] * pictures, [found((A, 0.9, 0)), found()] * (pictures // 2), ["m"])
        low, high = accuracy.ap50_interval()
        assert low < accuracy.ap50 < high
        return high - low

    # A proportion of one half: 2 * 1.96 * sqrt(0.25 / n).
    assert (width(100), width(400)) == pytest.approx((19.6, 9.8), rel=0.15)


def test_reproduces_cocos_own_example(shared):
    truth = json.loads((shared / "data/coco-ap/instances_val2014_100.json").read_text())
    results = json.loads((shared / "data/coco-ap/instances_val2014_fakebbox100_results.json").read_text())
    ids = [category["id"] for category in truth["categories"]]

    def xyxy(box):
        x, y, w, h = box["bbox"]
        return x, y, x + w, y + h

    labels, detections = [], []
    for image in sorted(image["id"] for image in truth["images"]):
        own = [box for box in truth["annotations"] if box["image_id"] == image]
        labels.append(
            Labels.of(list(map(xyxy, own)), [ids.index(b["category_id"]) for b in own], [b["iscrowd"] for b in own])
        )
        detections.append(
            found(*((xyxy(b), b["score"], ids.index(b["category_id"])) for b in results if b["image_id"] == image))
        )

    accuracy = Accuracy(labels, detections, list(map(str, ids)))
    assert (accuracy.ap50_95, accuracy.ap50) == pytest.approx((50.4581, 69.6973), abs=1e-4)
    assert accuracy.weighted_ap50(np.ones(100, int)) == pytest.approx(69.6973, abs=1e-4)


def test_a_region_for_any_class_counts_neither_for_nor_against():
    truth = Labels.of([[0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 90, 90]], [0, 1, ANY_CLASS], [False, False, True])
    xyxy = np.array([[55, 55, 65, 65], [70, 70, 80, 80], [0, 0, 10, 10], [20, 0, 30, 10]], np.float32)
    found = Detections(xyxy, np.array([0.9, 0.8, 0.7, 0.6]), np.array([0, 1, 0, 1]), ("a", "b"))
    accuracy = Accuracy([truth], [found], found.classes)
    assert (accuracy.ap50, *accuracy.precision_recall(0.5)) == pytest.approx((100, 100, 100))
