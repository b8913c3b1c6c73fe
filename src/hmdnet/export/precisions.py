"""A network in each precision. That is in the graph, as TensorRT 11 requires; box decoding stays in FP32."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from hmdnet.export.onnx import checked
from hmdnet.runtime.manifest import DECODING_PREFIX

_ENTRY = ("Transpose", "Mul", "Conv")  # what `to_input` and the stem become


def to_fp32(network: bytes) -> bytes:
    """The graph that CPUs run, where sorting pixels into planes and scaling them would take a quarter of the time.

    The first convolution instead reads the pixels as they come: as one channel, three times as wide.
    """
    model = onnx.load_from_string(network)
    graph = model.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    transpose, scaling, stem = (next(node for node in graph.node if node.op_type == kind) for kind in _ENTRY)
    scale, kernel = tensors[scaling.input[1]], tensors[stem.input[1]]
    rows = (numpy_helper.to_array(kernel) * numpy_helper.to_array(scale)).transpose(0, 2, 3, 1)
    kernel.CopyFrom(numpy_helper.from_array(rows.reshape(len(rows), 1, rows.shape[1], -1), kernel.name))
    for attribute in stem.attribute:
        if attribute.name in ("kernel_shape", "strides", "pads"):
            attribute.ints[1::2] = [3 * across for across in attribute.ints[1::2]]

    height = graph.input[0].type.tensor_type.shape.dim[1].dim_value
    scale.CopyFrom(numpy_helper.from_array(np.array([1, 1, height, -1]), scale.name))
    transpose.CopyFrom(onnx.helper.make_node("Reshape", [transpose.input[0], scale.name], scaling.output, "rows"))
    graph.node.remove(scaling)
    return checked(model)


def to_fp16(network: bytes) -> bytes:
    """The network starts with a Cast and the decoding with another, so only the first and the constants change."""
    model = onnx.load_from_string(network)
    nodes = [node for node in model.graph.node if not node.name.startswith(DECODING_PREFIX)]
    # Resize takes its scales in FP32, whatever it resizes.
    read = {name for node in nodes if node.op_type != "Resize" for name in node.input}
    for tensor in model.graph.initializer:
        if tensor.name in read and tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
    (cast,) = (node for node in nodes if node.op_type == "Cast")
    cast.attribute[0].i = onnx.TensorProto.FLOAT16
    return checked(model)


class _Pictures(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pictures: Iterable[np.ndarray]) -> None:
        self._feeds = ({"pixels": np.array(pixels[None])} for pixels in pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def to_int8(network: bytes, pictures: Iterable[np.ndarray]) -> bytes:
    """Quantize each convolution's input and weights, and nothing else: the pattern that TensorRT fuses."""
    options = {
        "ActivationSymmetric": True,  # TensorRT takes no zero point but 0
        "QuantizeBias": False,  # nor an INT32 bias
        "OpTypesToExcludeOutputQuantization": ["Conv"],
        "CalibMovingAverage": True,  # so that one glaring picture does not set the scale for all
    }
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "int8.onnx")
        logging.disable(logging.WARNING)  # its advice to pre-process is for graphs with batch norms left in
        try:
            quantize_static(
                onnx.load_from_string(network),
                output,
                _Pictures(pictures),
                QuantFormat.QDQ,
                op_types_to_quantize=["Conv"],
                per_channel=True,
                activation_type=QuantType.QInt8,
                weight_type=QuantType.QInt8,
                extra_options=options,
            )
        finally:
            logging.disable(logging.NOTSET)
        return checked(onnx.load(output))
