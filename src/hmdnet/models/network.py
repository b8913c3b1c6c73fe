"""The detectors: HMD-Net (Jia et al., 2022, section 3.1), and the YOLOs that the paper holds it against."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor, nn

from hmdnet.models.blocks import Activation, Backbone, leaky_relu
from hmdnet.models.darknet import darknet
from hmdnet.models.head import Head
from hmdnet.models.mobilenet import mobilenet, patch_mobilenet
from hmdnet.models.names import Architecture
from hmdnet.models.neck import Neck
from hmdnet.models.resnet import resnet50


class _Parts(NamedTuple):
    backbone: Callable[[], Backbone]
    neck_widths: tuple[int, int, int]
    neck_activation: Activation


ARCHITECTURES: dict[Architecture, _Parts] = {
    "hmdnet": _Parts(partial(mobilenet, shortened=True), (32, 64, 96), leaky_relu),
    "hmdnet-patch": _Parts(patch_mobilenet, (32, 64, 96), leaky_relu),
    "yolov5n": _Parts(partial(darknet, 16), (64, 128, 256), nn.SiLU),
    "yolov5s": _Parts(partial(darknet, 32), (128, 256, 512), nn.SiLU),
    "yolo-mobilenetv2": _Parts(partial(mobilenet, shortened=False), (64, 128, 256), nn.SiLU),
    "yolo-resnet50": _Parts(resnet50, (128, 256, 512), nn.SiLU),
}


class Network(nn.Module):
    def __init__(self, architecture: Architecture, class_count: int, anchors_wh: Tensor) -> None:
        super().__init__()
        parts = ARCHITECTURES[architecture]
        self.architecture = architecture
        self.backbone = parts.backbone()
        self.neck = Neck(tuple(self.backbone.taps.values()), parts.neck_widths, parts.neck_activation)
        self.head = Head(parts.neck_widths, class_count, anchors_wh)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """From (B, 3, H, W) BGR in 0..1 to the head's raw maps."""
        return self.with_features(pictures)[1]

    def with_features(self, pictures: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The backbone's three outputs, and the head's."""
        features = self.backbone(pictures)
        return features, self.head(self.neck(features))


def to_input(pixels: Tensor) -> Tensor:
    """From (B, H, W, 3) uint8 to what a network takes. The result is channels-last in memory."""
    # TensorRT refuses Transpose on uint8, so Cast comes first.
    return pixels.float().permute(0, 3, 1, 2) * (1 / 255)
