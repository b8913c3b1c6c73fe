"""Colour, blur, night and fog, for (B, 3, H, W) pictures in 0..1."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hmdnet.training.augmentation import Augmentation, factors
from hmdnet.training.batches import send

_BLUR_RADIUS = 2  # pixels
_BLUR_SIGMAS = (0.3, 1.6)  # drawn for each axis, so that some pictures are smeared one way, as by motion
_NIGHT_GAINS, _NIGHT_TINT, _NIGHT_NOISE = (0.3, 0.65), 1.25, 0.02
_FOG_DENSITIES, _FOG_GREYS = (0.25, 0.65), (0.5, 0.9)


def relight(pictures: Tensor, settings: Augmentation, random: np.random.Generator) -> Tensor:
    count, device = len(pictures), pictures.device
    blurred, dark, foggy = (random.random(count) < share for share in (settings.blur, settings.night, settings.fog))
    foggy &= ~dark  # together they would leave nothing to see
    if blurred.any():
        chosen = send(np.flatnonzero(blurred), device)
        pictures.index_copy_(0, chosen, _blur(pictures.index_select(0, chosen), random))

    # Colour, night and fog are all linear, and so make one matrix and one offset a picture.
    gains = random.uniform(*_NIGHT_GAINS, (count, 1)) * factors(_NIGHT_TINT, 3 * count, random).reshape(count, 3)
    density = (random.uniform(*_FOG_DENSITIES, count) * foggy)[:, None]
    gains = np.where(dark[:, None], gains, 1)
    matrices = (gains * (1 - density))[..., None] * _colour_matrices(settings, count, random)
    haze = gains * density * random.uniform(*_FOG_GREYS, (count, 1))
    lit = torch.baddbmm(send(haze[..., None], device), send(matrices, device), pictures.flatten(2)).view_as(pictures)

    if dark.any():
        noise = random.standard_normal(pictures.shape[2:], np.float32)
        strength = random.uniform(0, _NIGHT_NOISE, count) * dark
        lit.addcmul_(send(strength, device)[:, None, None, None], send(noise, device))
    return lit.clamp_(0, 1)


def _colour_matrices(settings: Augmentation, count: int, random: np.random.Generator) -> np.ndarray:
    """Hue, saturation and exposure: turn about the grey axis, move off it, scale."""
    angle = random.uniform(-1, 1, (count, 1, 1)) * settings.hue * 2 * math.pi
    saturation = factors(settings.saturation, count, random)[:, None, None]
    exposure = factors(settings.exposure, count, random)[:, None, None]
    grey = np.full((3, 3), 1 / 3)
    quarter_turn = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)
    return exposure * (grey + saturation * (np.cos(angle) * (np.eye(3) - grey) + np.sin(angle) * quarter_turn))


def _blur(pictures: Tensor, random: np.random.Generator) -> Tensor:
    offsets = np.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1)
    bells = np.exp(-0.5 * (offsets / random.uniform(*_BLUR_SIGMAS, (2, len(pictures), 1))) ** 2)
    kernels = bells[1, :, :, None] * bells[0, :, None]
    kernels = (kernels / kernels.sum((1, 2), keepdims=True)).repeat(3, 0)[:, None]
    padded = functional.pad(pictures, [_BLUR_RADIUS] * 4, "replicate").flatten(0, 1)
    return functional.conv2d(padded, send(kernels, pictures.device), groups=len(kernels)).view_as(pictures)
