"""ImageNet weights for the backbone, from timm's MobileNetV2."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from hmdnet.errors import HmdnetError, TransientError
from hmdnet.models.hmdnet import Backbone

_REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
_REVISION = "5afa12513b048c79b9147a5d210e9bdc50035481"
_FILE = "model.safetensors"
_IMAGENET_MEAN_RGB = (0.485, 0.456, 0.406)
_IMAGENET_STD_RGB = (0.229, 0.224, 0.225)


def download_weights() -> Path:
    """Fetch the weights once; after that they come from the hub's cache, without network."""
    from huggingface_hub import hf_hub_download  # noqa: PLC0415 - a machine with a local file needs no hub

    try:
        return Path(hf_hub_download(_REPOSITORY, _FILE, revision=_REVISION))
    except Exception as error:  # the hub lets its HTTP library's own errors through
        raise TransientError(
            f"cannot download the pretrained backbone ({type(error).__name__}). Without network, fetch "
            f"https://huggingface.co/{_REPOSITORY}/resolve/main/{_FILE} on another machine and set "
            "`train_base.backbone` in params.yaml to that file's path, or set it to `none` to train from scratch."
        ) from None


def timm_names(backbone: Backbone) -> dict[str, str]:
    """timm's name for each of the backbone's tensors."""
    layers = {"stem.conv": "conv_stem", "stem.norm": "bn1"}
    for stage, block in enumerate(backbone.blocks):
        units = [name for name, _ in block.named_children()]
        convs = ("conv_pw", "conv_dw", "conv_pwl") if "expand" in units else ("conv_dw", "conv_pw")
        for position, (unit, conv) in enumerate(zip(units, convs, strict=True), 1):
            layers[f"blocks.{stage}.{unit}.conv"] = f"blocks.{stage}.0.{conv}"
            layers[f"blocks.{stage}.{unit}.norm"] = f"blocks.{stage}.0.bn{position}"
    parts = {name: name.rpartition(".") for name in backbone.state_dict()}
    return {name: f"{layers[layer]}.{tensor}" for name, (layer, _, tensor) in parts.items()}


def load_backbone(backbone: Backbone, path: Path) -> None:
    try:
        weights = load_file(path)
        backbone.load_state_dict({ours: weights[theirs] for ours, theirs in timm_names(backbone).items()})
    except (SafetensorError, KeyError, RuntimeError):
        raise HmdnetError(f"{path}: not the {_FILE} of {_REPOSITORY}") from None

    # Those weights expect normalised RGB. Fold the difference from BGR in 0..1 into the first layer.
    mean, std = (torch.tensor(values).view(1, 3, 1, 1) for values in (_IMAGENET_MEAN_RGB, _IMAGENET_STD_RGB))
    kernel = backbone.stem.conv.weight.detach()
    backbone.stem.norm.get_buffer("running_mean").add_((kernel * mean / std).sum((1, 2, 3)))
    kernel.copy_((kernel / std).flip(1))
