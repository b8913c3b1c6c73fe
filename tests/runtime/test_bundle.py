import json
import shutil
from dataclasses import replace
from itertools import cycle, islice

import cv2
import numpy as np
import onnx
import pytest

from hmdnet import Detector, HmdnetError
from hmdnet.export.packing import make_bundle, require_parity
from hmdnet.models.inference import TorchBackend
from hmdnet.runtime.checks import run_checks
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.runnable import Runnable


def test_a_path_bytes_and_an_array_give_the_same_boxes(bundle_folder, picture):
    detector = Detector.load(bundle_folder)
    from_path = detector(picture)
    assert len(from_path) >= 2
    assert detector(str(picture)).to_json() == detector(picture.read_bytes()).to_json() == from_path.to_json()
    # A file is decoded at reduced scale, so the network sees slightly other pixels than from an array.
    one_input_pixel = cv2.imread(picture).shape[1] / detector.backend.input_wh[0]
    for array in (cv2.imread(picture), cv2.cvtColor(cv2.imread(picture), cv2.COLOR_BGR2BGRA)):
        assert np.sort(detector(array).xyxy, axis=0) == pytest.approx(
            np.sort(from_path.xyxy, axis=0), abs=one_input_pixel
        )


@pytest.mark.parametrize(
    "source", [None, np.zeros((8, 8, 3)), np.zeros((0, 8, 3), np.uint8), np.zeros((3, 8, 8), np.uint8)]
)
def test_what_is_no_picture_is_refused(bundle_folder, source):
    with pytest.raises(HmdnetError, match="expected a"):
        Detector.load(bundle_folder)(source)


def test_many_pictures_give_what_each_gives_alone_and_are_read_only_as_needed(bundle_folder, dataset):
    detector, files = Detector.load(bundle_folder), sorted(dataset.glob("train/images/*"))
    for together, file in zip(detector.each(files, score=0.1), files, strict=True):
        assert together.xyxy == pytest.approx(detector(file, score=0.1).xyxy, abs=0.01)
    assert len(list(islice(detector.each(cycle(files)), 3))) == 3
    with pytest.raises(HmdnetError, match=r"absent\.jpg: No such file"):
        list(detector.each([files[0], "absent.jpg"]))
    for one in (files[0], str(files[0]), files[0].read_bytes(), cv2.imread(files[0])):
        with pytest.raises(HmdnetError, match="takes several pictures"):
            detector.each(one)


def test_a_limit_on_false_alarms_raises_the_threshold_just_far_enough(trained, store, bundle):
    split = store.splits["val"]
    # The first ten lose their boxes, so whatever the model finds in them is a false alarm.
    emptied = replace(split, labels=[Labels.of()] * 10 + split.labels[10:])
    strict = make_bundle(trained, replace(store, splits=store.splits | {"val": emptied}), False, {}, 0.1)[0]
    empty = [pixels for pixels, labels in zip(split.pixels, emptied.labels, strict=True) if not len(labels)]

    def alarms(score):
        return sum(len(found) > 0 for found in Detector.of(Runnable(bundle)).each(empty, score))

    threshold = strict.manifest.score_threshold
    assert alarms(threshold) <= 0.1 * len(empty) < alarms(threshold - 0.011)
    marked = replace(split, labels=[max(split.labels, key=len)] * len(split))
    with pytest.raises(HmdnetError, match="every validation picture has a box"):
        make_bundle(trained, replace(store, splits=store.splits | {"val": marked}), False, {}, 0.1)


def test_the_onnx_file_is_what_old_devices_take(bundle):
    model = onnx.load_from_string(bundle.files[bundle.manifest.networks["fp32"]])
    (pixels,) = model.graph.input
    assert (model.ir_version, [opset.version for opset in model.opset_import]) == (8, [17])
    assert pixels.type.tensor_type.elem_type == onnx.TensorProto.UINT8
    assert [side.dim_value for side in pixels.type.tensor_type.shape.dim] == [1, 128, 192, 3]
    assert [node.op_type for node in model.graph.node if pixels.name in node.input] == ["Cast"]


def edit_manifest(**changes):
    def edit(folder):
        file = folder / "manifest.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "manifest.json").unlink(), "not a bundle"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "not valid JSON"),
        (lambda folder: (folder / "fp32.onnx").unlink(), "cannot read .*fp32.onnx"),
        (lambda folder: (folder / "fp32.onnx").write_bytes(b"cut"), "fp32.onnx does not match its sha256"),
        (edit_manifest(format_version=99), "newer hmdnet"),
        (edit_manifest(score_threshold=7), "score_threshold"),
        (edit_manifest(sha256={}), "must name an fp32 network"),
        (edit_manifest(sha256={"../outside.jpg": "0" * 64}), "not the plain name"),
    ],
)
def test_a_damaged_bundle_is_refused(bundle_folder, tmp_path, damage, cause):
    damage(shutil.copytree(bundle_folder, tmp_path / "bundle"))
    with pytest.raises(HmdnetError, match=cause):
        Detector.load(tmp_path / "bundle")


class Distorted:
    def __init__(self, backend, shift=0.0, gain=1.0):
        self.backend, self.shift, self.gain = backend, shift, gain
        self.name, self.input_wh = "distorted", backend.input_wh

    def __call__(self, pixels):
        xyxy, scores = self.backend(pixels)
        return xyxy + self.shift, scores * self.gain


@pytest.mark.parametrize("fault", [{"shift": 4}, {"gain": 0.5}, {"gain": 50}, {"shift": np.nan}])
def test_a_network_that_detects_wrongly_fails_both_checks(bundle, trained, store, fault):
    detector = Detector.of(Runnable(bundle))
    wrong = Distorted(detector.backend, **fault)
    with pytest.raises(HmdnetError, match="distorted in fp32 misses"):
        run_checks(Runnable(bundle), replace(detector, backend=wrong))
    with pytest.raises(HmdnetError, match="differs from PyTorch"):
        require_parity(TorchBackend(trained.model, trained.input_wh), wrong, store.splits["val"].spread(2))
