"""ImageNet weights for the backbones, from timm."""

import re
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from hmdnet.errors import HmdnetError, TransientError
from hmdnet.models.blocks import ConvUnit
from hmdnet.models.names import Architecture
from hmdnet.models.network import Network

_FILE = "model.safetensors"
_IMAGENET_MEAN_RGB = (0.485, 0.456, 0.406)
_IMAGENET_STD_RGB = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Pretrained:
    repository: str
    revision: str
    units: dict[str, tuple[str, str]]  # for the first pattern that a unit's name fits, timm's convolution and norm

    def download(self) -> Path:
        """Fetch the weights once; after that they come from the hub's cache, without network."""
        from huggingface_hub import hf_hub_download  # noqa: PLC0415 - a machine with a local file needs no hub

        try:
            return Path(hf_hub_download(self.repository, _FILE, revision=self.revision))
        except Exception as error:  # the hub lets its HTTP library's own errors through
            raise TransientError(
                f"cannot download the pretrained backbone ({type(error).__name__}). Without network, fetch "
                f"https://huggingface.co/{self.repository}/resolve/main/{_FILE} on another machine and set "
                "`train_base.backbone` in params.yaml to that file's path, or set it to `none` to train from scratch."
            ) from None

    def their_name(self, name: str) -> str:
        """For one of a backbone's tensors."""
        unit, layer, tensor = name.rsplit(".", 2)
        pattern = next(pattern for pattern in self.units if re.fullmatch(pattern, unit))
        return f"{re.sub(pattern, self.units[pattern][layer == 'norm'], unit)}.{tensor}"

    def load_into(self, model: Network, path: Path) -> None:
        try:
            weights = load_file(path)
            ours = {name: weights[self.their_name(name)] for name in model.backbone.state_dict()}
            model.backbone.load_state_dict(ours)
        except SafetensorError, KeyError, RuntimeError:
            raise HmdnetError(f"{path}: not the {_FILE} of {self.repository}") from None

        # Those weights expect normalised RGB. Fold the difference from BGR in 0..1 into the first layer.
        stem = model.backbone.stem
        assert isinstance(stem, ConvUnit)
        mean, std = (torch.tensor(values).view(1, 3, 1, 1) for values in (_IMAGENET_MEAN_RGB, _IMAGENET_STD_RGB))
        kernel = stem.conv.weight.detach()
        stem.norm.get_buffer("running_mean").add_((kernel * mean / std).sum((1, 2, 3)))
        kernel.copy_((kernel / std).flip(1))


_MOBILENET = Pretrained(
    "timm/mobilenetv2_100.ra_in1k",
    "5afa12513b048c79b9147a5d210e9bdc50035481",
    {
        "stem": ("conv_stem", "bn1"),
        "stages.0.0.depthwise": ("blocks.0.0.conv_dw", "blocks.0.0.bn1"),
        "stages.0.0.project": ("blocks.0.0.conv_pw", "blocks.0.0.bn2"),
        r"stages.(\d.\d).expand": (r"blocks.\1.conv_pw", r"blocks.\1.bn1"),
        r"stages.(\d.\d).depthwise": (r"blocks.\1.conv_dw", r"blocks.\1.bn2"),
        r"stages.(\d.\d).project": (r"blocks.\1.conv_pwl", r"blocks.\1.bn3"),
        "stages.7": ("conv_head", "bn2"),
    },
)
_RESNET = Pretrained(
    "timm/resnet50.a1_in1k",
    "767268603ca0cb0bfe326fa87277f19c419566ef",
    {
        "stem": ("conv1", "bn1"),
        r"stages.(\d.\d).narrow": (r"layer\1.conv1", r"layer\1.bn1"),
        r"stages.(\d.\d).filter": (r"layer\1.conv2", r"layer\1.bn2"),
        r"stages.(\d.\d).widen": (r"layer\1.conv3", r"layer\1.bn3"),
        r"stages.(\d.\d).shortcut": (r"layer\1.downsample.0", r"layer\1.downsample.1"),
    },
)
# YOLOv5's published weights are under the AGPL.
PRETRAINED: dict[Architecture, Pretrained] = {
    "hmdnet": _MOBILENET,
    "hmdnet-patch": _MOBILENET,  # by way of hmdnet
    "yolo-mobilenetv2": _MOBILENET,
    "yolo-resnet50": _RESNET,
}
