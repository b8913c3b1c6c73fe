"""Building a TensorRT engine from one of a bundle's networks, on TensorRT 8.5, 10 and 11."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hmdnet.errors import HmdnetError
from hmdnet.runtime import nvidia
from hmdnet.runtime.documents import Precision
from hmdnet.runtime.files import write_atomically
from hmdnet.runtime.manifest import DECODING_PREFIX

_WORKSPACE_BYTES = 512 << 20  # a Jetson's GPU shares its memory with everything else


def build_engine(onnx: bytes, precision: Precision, timing_cache: Path) -> bytes:
    """A bare plan, which `trtexec --loadEngine` also takes."""
    trt = nvidia.tensorrt()
    builder = trt.Builder(nvidia.logger(trt))
    # From TensorRT 10 on, the graph's own types can rule. On 8.5 the builder must be told what it may use.
    creation = trt.NetworkDefinitionCreationFlag
    strongly_typed = hasattr(creation, "STRONGLY_TYPED")
    network = builder.create_network(1 << int(creation.STRONGLY_TYPED if strongly_typed else creation.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, nvidia.logger(trt))
    if not parser.parse(onnx):
        errors = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise HmdnetError(f"TensorRT {trt.__version__} cannot parse the {precision} network: {errors}")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    if not strongly_typed and precision != "fp32":
        _allow_low_precision(trt, network, config, precision)
    timings = config.create_timing_cache(timing_cache.read_bytes() if timing_cache.exists() else b"")
    if timings is None or not config.set_timing_cache(timings, False):  # damaged, or from before an upgrade
        timings = config.create_timing_cache(b"")
        config.set_timing_cache(timings, False)

    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise HmdnetError(f"TensorRT {trt.__version__} cannot build the {precision} engine; its log says why")
    timing_cache.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(timing_cache, [bytes(config.get_timing_cache().serialize())])
    return bytes(plan)


def _allow_low_precision(trt: Any, network: Any, config: Any, precision: Precision) -> None:
    config.set_flag(trt.BuilderFlag.FP16)
    if precision == "int8":
        config.set_flag(trt.BuilderFlag.INT8)
    # FP16 cannot tell 1024 from 1024.5, which would blur every box.
    config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.name.startswith(DECODING_PREFIX) and layer.get_output(0).dtype == trt.float32:
            layer.precision = trt.float32
            layer.set_output_type(0, trt.float32)
