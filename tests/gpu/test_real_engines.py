"""For a machine with a GPU and TensorRT. They need only the base install and pytest; docs/jetson.md has the command."""

import os
import shutil

import numpy as np
import pytest

from hmdnet import Detector, HmdnetError
from hmdnet.edge import sensors
from hmdnet.edge.bench import Bench
from hmdnet.runtime.checks import run_checks
from hmdnet.runtime.pictures import decode
from hmdnet.runtime.platforms import Platform
from hmdnet.runtime.runnable import Runnable
from hmdnet.runtime.timing import step_times_ms

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif("HMDNET_GPU_MODEL" not in os.environ, reason="needs TensorRT, and a model in HMDNET_GPU_MODEL"),
]


@pytest.fixture(scope="module", params=["fp32", "fp16", "int8"])
def model(request, tmp_path_factory):
    bench = Bench(Platform.here("tensorrt"), tmp_path_factory.getbasetemp() / "timing.cache")
    return bench.build(Runnable.load(os.environ["HMDNET_GPU_MODEL"]).bundle, request.param)


def pictures(model):
    return [decode(model.bundle.files[name], name).pixels for name in model.bundle.manifest.checks]


def test_the_engine_finds_the_bundles_boxes(model):
    detector = Detector.of(model)
    assert detector.backend.name == "tensorrt"
    run_checks(model, detector)


def test_boxes_are_decoded_in_fp32(model):
    xyxy, _ = model.backend()(pictures(model)[0])
    assert (xyxy != xyxy.astype(np.float16)).mean() > 0.9


def test_each_replay_sees_its_own_frame(model):
    backend, picture = model.backend(), pictures(model)[0]
    first, blank, again = (backend(pixels)[1] for pixels in (picture, np.zeros_like(picture), picture))
    np.testing.assert_allclose(first, again, atol=1e-3)
    assert np.abs(first - blank).max() > 0.05


def test_a_cut_engine_is_refused(model):
    with pytest.raises(HmdnetError, match="cannot load the engine"):
        Runnable(model.bundle, model.precision, model.engine[:1000]).backend()


@pytest.mark.skipif(not shutil.which("tegrastats"), reason="not a Jetson")
def test_the_sensors_can_be_read(model):
    files = [model.bundle.files[name] for name in model.bundle.manifest.checks]
    detector = Detector.of(model)
    _, readings = sensors.observe(lambda: step_times_ms(detector, files, 1000))
    assert 0 < readings.max_celsius < 120
    assert readings.mean_watts is None or 1 < readings.mean_watts < 150
    assert readings.power_mode
