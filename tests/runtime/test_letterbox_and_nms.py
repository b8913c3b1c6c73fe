import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmdnet.runtime.detections import Detections
from hmdnet.runtime.letterbox import PADDING_GREY, Placement, letterbox
from hmdnet.runtime.nms import MAX_DETECTIONS, suppress
from hmdnet.runtime.pictures import Picture, decode


@given(st.integers(200, 1500), st.integers(200, 1500), st.booleans())
def test_a_box_stays_on_its_object_there_and_back(width, height, through_jpeg):
    box = np.array([[width // 4, height // 5, width // 2, height // 2]])
    source = np.zeros((height, width, 3), np.uint8)
    source[box[0, 1] : box[0, 3], box[0, 0] : box[0, 2]] = 255
    picture = (
        decode(cv2.imencode(".jpg", source)[1].tobytes(), "", (160, 96)) if through_jpeg else Picture.from_array(source)
    )

    pixels, placement = letterbox(picture, (160, 96))
    rows, columns = np.nonzero(pixels[..., 0] > 127)
    assert pixels.shape == (96, 160, 3)
    assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == pytest.approx(
        placement.to_input(box)[0], abs=1.1
    )
    back = placement.to_source(Detections(placement.to_input(box), np.ones(1), np.zeros(1, int), ("m",)))
    assert back.xyxy == pytest.approx(box, abs=0.01)


def test_fine_stripes_shrink_to_grey_and_not_to_noise():
    stripes = np.zeros((720, 1280, 3), np.uint8)
    stripes[:, ::2] = 200
    pixels, _ = letterbox(Picture.from_array(stripes), (224, 160))
    assert np.abs(pixels[:126].astype(int) - 100).max() <= 1
    assert (pixels[126:] == PADDING_GREY).all()


def test_boxes_in_the_padding_are_dropped():
    found = Detections(np.array([[0, 40, 10, 60], [0, 55, 10, 60]]), np.ones(2), np.zeros(2, int), ("m",))
    assert Placement((200, 100), (100, 100)).to_source(found).xyxy.tolist() == [[0, 80, 20, 100]]


@pytest.mark.parametrize(
    ("boxes", "scores", "kept"),
    [
        ([], [], []),
        ([(0, 0, 10, 10)], [(0.1, 0.2)], []),
        ([(0, 0, 10, 10), (1, 0, 11, 10)], [(0.5, 0), (0.75, 0)], [(0.75, "a")]),
        ([(0, 0, 10, 10), (1, 0, 11, 10)], [(0.5, 0), (0, 0.75)], [(0.75, "b"), (0.5, "a")]),
        ([(0, 0, 10, 10), (5, 0, 15, 10)], [(0.5, 0), (0.75, 0)], [(0.75, "a"), (0.5, "a")]),
    ],
)
def test_suppression(boxes, scores, kept):
    found = suppress(np.array(boxes, np.float32).reshape(-1, 4), np.array(scores).reshape(-1, 2), ("a", "b"), 0.25)
    assert list(zip(found.scores, found.labels, strict=True)) == kept


def test_a_crowded_frame_keeps_its_best_boxes():
    corners = np.arange(5000, dtype=np.float32)[:, None] * 20
    found = suppress(corners + np.float32([0, 0, 10, 10]), np.linspace(0.5, 1, 5000)[:, None], ("a",), 0.25)
    assert len(found) == MAX_DETECTIONS
    assert found.scores.min() > 0.96
