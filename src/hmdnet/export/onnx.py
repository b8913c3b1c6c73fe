"""A network as one ONNX file that TensorRT 8.5 and ONNX Runtime on Python 3.8 both take."""

import io
import warnings

import onnx
import torch
from torch import Tensor, nn

from hmdnet.errors import HmdnetError
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.network import to_input
from hmdnet.runtime.manifest import DECODING_PREFIX

OPSET = 17
IR_VERSION = 8


class _Deployed(nn.Module):
    """From uint8 pixels to boxes and scores, so that a device is left with only NMS to do."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.model = checkpoint.model
        self.priors = checkpoint.model.head.priors(checkpoint.input_wh)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.head.decode(self.model(to_input(pixels)), self.priors)


def to_onnx(checkpoint: Checkpoint) -> bytes:
    width, height = checkpoint.input_wh
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The newer exporter starts from opset 18, which TensorRT 8.5 cannot read.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            _Deployed(checkpoint).eval(),
            (torch.zeros(1, height, width, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=["xyxy", "scores"],
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    _constants_to_initializers(model.graph)
    _name_decoding(model.graph)
    return checked(model)


def checked(model: onnx.ModelProto) -> bytes:
    """Exporters may write another opset than they were asked for, without a word."""
    onnx.checker.check_model(model, full_check=True)
    opsets = [opset.version for opset in model.opset_import]
    if opsets != [OPSET] or model.ir_version != IR_VERSION:
        raise HmdnetError(
            f"the ONNX file has opset {opsets} and IR {model.ir_version}, but devices need opset {OPSET} and "
            f"IR {IR_VERSION}. Install the torch and onnxruntime that uv.lock names."
        )
    return model.SerializeToString()


def _constants_to_initializers(graph: onnx.GraphProto) -> None:
    """So that a change of precision finds every number in one place."""
    for node in [node for node in graph.node if node.op_type == "Constant"]:
        graph.initializer.append(node.attribute[0].t)
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)


def _name_decoding(graph: onnx.GraphProto) -> None:
    """Decoding starts where `Head.decode` casts to float, and runs to the end."""
    start = max(index for index, node in enumerate(graph.node) if node.op_type == "Cast")
    for node in graph.node[start:]:
        node.name = DECODING_PREFIX + node.name.lstrip("/")
