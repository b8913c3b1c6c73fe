import gc
import inspect
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import fake_nvidia
import numpy as np
import onnx
import pytest
from helpers import ROOT, run, write_files

from hmdnet import Detector, HmdnetError
from hmdnet.data.scoring import score_detector
from hmdnet.runtime.checks import run_checks
from hmdnet.runtime.platforms import Platform
from hmdnet.runtime.runnable import Runnable
from hmdnet.runtime.tensorrt_backend import TensorRtBackend
from hmdnet.runtime.tensorrt_build import build_engine

PRECISIONS = ["fp32", "fp16", "int8"]
VERSIONS = ["8.5.2.2", "10.3.0", "11.4.0"]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_precision_keeps_its_accuracy_and_decodes_in_fp32(bundle, store, precision):
    model = Runnable(bundle, precision)
    run_checks(model, Detector.of(model))
    ours, reference = (
        score_detector(Detector.of(each), store.splits["val"]).ap50 for each in (model, Runnable(bundle))
    )
    assert ours > reference - 3

    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(bundle.network(precision))).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)}
    decoding = [node for node in graph.node if node.name.startswith("decode/")]
    assert {"Sigmoid", "Mul", "Sub"} <= {node.op_type for node in decoding}
    assert {types[node.output[0]] for node in decoding} == {onnx.TensorProto.FLOAT}
    convolved = onnx.TensorProto.FLOAT16 if precision == "fp16" else onnx.TensorProto.FLOAT
    assert {types[node.output[0]] for node in graph.node if node.op_type == "Conv"} == {convolved}


def test_int8_is_symmetric_and_feeds_every_convolution(bundle):
    graph = onnx.load_from_string(bundle.network("int8")).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    dequantized = {
        node.output[0]: constants[node.input[2]] for node in graph.node if node.op_type == "DequantizeLinear"
    }
    assert all(zero.dtype == np.int8 and not zero.any() for zero in dequantized.values())
    assert all(set(node.input[:2]) <= dequantized.keys() for node in graph.node if node.op_type == "Conv")
    assert not any(dequantized.keys() & set(node.input) for node in graph.node if node.name.startswith("decode/"))


@pytest.fixture
def tensorrt_rtx(monkeypatch):
    """NVIDIA's real parser and builder, which work without a GPU but cannot run what they build."""
    pytest.importorskip("tensorrt_rtx_libs")
    monkeypatch.setitem(sys.modules, "tensorrt", pytest.importorskip("tensorrt_rtx_bindings"))


@pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops")
@pytest.mark.usefixtures("tensorrt_rtx")
def test_nvidias_own_builder_accepts_every_precision(bundle, tmp_path):
    plans = {build_engine(bundle.network(precision), precision, tmp_path / "timings") for precision in PRECISIONS}
    assert len(plans) == 3
    assert min(map(len, plans)) > 500_000
    with pytest.raises(HmdnetError, match=r"cannot parse the fp32 network: .+"):
        build_engine(b"not a network", "fp32", tmp_path / "timings")


def test_the_cuda_double_has_the_signatures_of_nvidias_own_package():
    real = pytest.importorskip("cuda.bindings.runtime")
    for name, member in vars(fake_nvidia.CudaRuntime).items():
        if inspect.isfunction(member) and name.startswith("cuda"):
            assert list(inspect.signature(member).parameters)[1:] == list(
                inspect.signature(getattr(real, name)).parameters
            )
        elif name.startswith("cuda"):
            assert hasattr(real, name)
            assert all(
                getattr(getattr(real, name), key) == value for key, value in getattr(member, "__members__", {}).items()
            )


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("version", VERSIONS)
def test_an_engine_gives_its_networks_exact_outputs(nvidia, bundle, store, tmp_path, version, precision):
    trt, _ = nvidia(version)
    backend = TensorRtBackend(build_engine(bundle.network(precision), precision, tmp_path / "timings"))
    reference = Runnable(bundle, precision).backend()
    pictures = store.splits["val"].spread(3)
    np.testing.assert_equal(list(map(backend, pictures)), list(map(reference, pictures)))
    assert ("FP16" in trt.builds[0].flags) == (version.startswith("8.") and precision != "fp32")
    assert all(layer.name.startswith("decode/") for layer in trt.builds[0].pinned)


def test_frames_replay_one_graph_allocate_nothing_and_leak_nothing(nvidia, bundle, store, tmp_path):
    _, cuda = nvidia("10.3.0")
    backend = TensorRtBackend(build_engine(bundle.network("fp32"), "fp32", tmp_path / "timings"))
    pictures = list(store.splits["val"].spread(16))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(backend, pictures)), list(map(Runnable(bundle).backend(), pictures)))
    assert (cuda.allocations, cuda.launches) == (6, 16)
    del backend
    gc.collect()
    assert not any([cuda.pinned, cuda.device, cuda.streams, cuda.graphs])


def test_timings_are_reused_until_tensorrt_changes(nvidia, bundle, tmp_path):
    for version in ("8.5.2.2", "10.3.0"):
        trt, _ = nvidia(version)
        for _ in range(2):
            build_engine(bundle.network("fp32"), "fp32", tmp_path / "timings")
        assert [build.cached for build in trt.builds] == [0, 1]


def test_a_foreign_engine_and_a_full_gpu_are_errors(nvidia, bundle, tmp_path):
    nvidia("8.5.2.2")[1].out_of_memory = True
    plan = build_engine(bundle.network("fp32"), "fp32", tmp_path / "timings")
    with pytest.raises(HmdnetError, match="cudaMalloc gave cudaErrorMemoryAllocation"):
        TensorRtBackend(plan)
    nvidia("10.3.0")
    with pytest.raises(HmdnetError, match="for another version"):
        TensorRtBackend(plan)


XAVIER_NX = {
    "etc/nv_tegra_release": "# R35 (release), REVISION: 4.1, GCID: 33958178, BOARD: t186ref, EABI: aarch64\n",
    "proc/device-tree/compatible": "nvidia,p3509-0000+p3668-0001\0nvidia,tegra194\0",
}


def test_a_jetson_is_known_by_module_l4t_and_tensorrt(nvidia, tmp_path):
    nvidia("8.5.2.2")
    assert str(Platform.here(root=tmp_path)) == "tensorrt 8.5.2.2 on Xavier"
    jetson = Platform.here(root=write_files(tmp_path, XAVIER_NX))
    assert str(jetson) == "tensorrt 8.5.2.2 on p3668-0001, L4T 35.4.1"
    others = [jetson.model_copy(update={field: "other"}) for field in ("module", "l4t", "version")]
    keys = [platform.engine_key("a", "fp16") for platform in (jetson, *others)]
    assert len({*keys, jetson.engine_key("b", "fp16"), jetson.engine_key("a", "int8")}) == 6


@pytest.mark.skipif(bool(find_spec("tensorrt")), reason="TensorRT is installed")
def test_without_tensorrt_only_a_machine_not_meant_for_it_falls_back(tmp_path):
    assert Platform.here(root=tmp_path).backend == "onnxruntime"
    with pytest.raises(HmdnetError, match="TensorRT cannot be loaded"):
        Platform.here("tensorrt", tmp_path)
    with pytest.raises(HmdnetError, match="TensorRT cannot be loaded"):
        Platform.here(root=write_files(tmp_path, XAVIER_NX))


def test_the_tests_for_a_real_gpu_pass_on_the_doubles(bundle_folder):
    script = (
        "import sys, fake_nvidia, pytest; sys.modules.update(fake_nvidia.modules('8.5.2.2')); sys.exit(pytest.main())"
    )
    arguments = "-m", "gpu", "--noconftest", "-k", "not sensors", "gpu"
    result = run(sys.executable, "-c", script, *arguments, cwd=ROOT / "tests", HMDNET_GPU_MODEL=str(bundle_folder))
    assert "12 passed" in result.stdout
