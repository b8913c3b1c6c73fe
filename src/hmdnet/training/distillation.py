"""Learning from the unpruned network as well as from the labels: from its outputs, and from its backbone's features."""

import copy
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from hmdnet.models.blocks import ConvUnit
from hmdnet.models.head import Head
from hmdnet.models.network import Network
from hmdnet.training.hardware import Hardware

_BOX_WEIGHT, _FEATURE_WEIGHT = 5.0, 20.0
_RIDGE, _EPSILON = 1e-3, 1e-8


class Teacher:
    def __init__(self, model: Network, hardware: Hardware) -> None:
        self._model, self._hardware = copy.deepcopy(model).eval(), hardware
        if hardware.device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
            self._hardware = replace(hardware, precision=torch.bfloat16)  # twice as fast, where nothing is learnt
        for unit in [unit for unit in self._model.modules() if isinstance(unit, ConvUnit)]:
            unit.conv = nn.utils.fuse_conv_bn_eval(unit.conv, unit.norm)
            unit.set_submodule("norm", nn.Identity())
            if isinstance(unit.activation, nn.ReLU6 | nn.SiLU):
                unit.activation.inplace = True
        self._model.to(hardware.device).to(memory_format=torch.channels_last)

    def loss(self, pictures: Tensor, features: list[Tensor], maps: list[Tensor]) -> Tensor:
        """For a student that made these features and maps of the pictures."""
        with torch.no_grad(), self._hardware.autocast():
            own_features, own_maps = self._model.with_features(pictures)
        unexplained = torch.stack([unexplained_share(*pair) for pair in zip(features, own_features, strict=True)])
        return _output_loss(self._model.head, maps, own_maps) + _FEATURE_WEIGHT * unexplained.sum()


def unexplained_share(student: Tensor, teacher: Tensor) -> Tensor:
    """The share of the teacher's variance that no linear map of the student's channels gives.

    The best map is solved for in each batch, so the widths may differ and there is no adapter to train or to save.
    """
    given, wanted = (maps.float().permute(0, 2, 3, 1).flatten(0, 2) for maps in (student, teacher))
    given, wanted = given - given.mean(0), wanted - wanted.mean(0)
    with torch.no_grad():  # at the best map, its own gradient is zero
        products = given.T @ given
        products.diagonal().add_(_RIDGE * products.diagonal().mean() + _EPSILON)
        best, _ = torch.linalg.solve_ex(products, given.T @ wanted)
    return functional.mse_loss(given @ best, wanted) / (wanted.square().mean() + _EPSILON)


def _output_loss(head: Head, student: list[Tensor], teacher: list[Tensor]) -> Tensor:
    """Confidence everywhere; boxes and classes as far as the teacher is confident."""
    logits, wanted = (
        torch.cat([head.by_cell(raw.float()).flatten(1, 3) for raw in maps], 1) for maps in (student, teacher)
    )
    wanted = wanted.sigmoid()
    errors = functional.binary_cross_entropy_with_logits(logits[..., 4:], wanted[..., 4:], reduction="none")
    boxes = (logits[..., :4].sigmoid() - wanted[..., :4]).abs().sum(-1)
    confidence = wanted[..., 4]
    total = (errors[..., 0] + confidence * (_BOX_WEIGHT * boxes + errors[..., 1:].sum(-1))).sum()
    return total / confidence.sum().clamp(min=len(logits))
