"""Adaptive discriminator augmentation (Karras et al. 2020, arXiv:2006.06676), with the paper's "bgc" transforms.

Departure from the paper: warps are bilinear, at the picture's own resolution.
"""

import math

import torch
from torch import Tensor, nn

from zoo.augment.colour import recoloured, split_colours
from zoo.augment.warp import warped
from zoo.networks.running import RunningMean

HIGHEST_PROBABILITY = 0.8  # above it, the generator starts to draw the augmentations (the paper's figure 3)
CONFIDENCE_RATE = 0.25


class AdaptiveAugment(nn.Module):
    """Each transform has one probability, which rises while the discriminator is too sure of real pictures."""

    probability: Tensor

    def __init__(self, channels: int, target: float, ramp_kimg: float) -> None:
        super().__init__()
        self.channels, self.target, self.ramp = channels, target, 1000 * ramp_kimg
        self.confidence = RunningMean(0.0, CONFIDENCE_RATE)
        self.register_buffer("probability", torch.zeros(()))

    def adapt(self, pictures_seen: int) -> None:
        step = (self.confidence.value - self.target).sign() * (pictures_seen / self.ramp)
        self.probability.add_(step).clamp_(0, HIGHEST_PROBABILITY)

    def forward(self, pictures: Tensor) -> Tensor:
        with torch.autocast(pictures.device.type, enabled=False):
            return self._recoloured(warped(pictures, self._warps(len(pictures), *pictures.shape[2:])))

    def _applied(self, count: int, transforms: int, probability: Tensor | None = None) -> Tensor:
        chance = self.probability if probability is None else probability
        return (torch.rand(transforms, count, device=chance.device) < chance).float()

    def _warps(self, count: int, height: int, width: int) -> Tensor:
        device = self.probability.device
        flip, quarters, shift, zoom, stretch, slide = self._applied(count, 6)
        # With the chance of each of the two rotations at this, that of either is the probability.
        turning = self._applied(count, 2, 1 - (1 - self.probability).sqrt())
        uniform, normal = torch.rand(6, count, device=device), torch.empty(4, count, device=device).normal_()
        before, after = turning * (2 * uniform[:2] - 1) * math.pi
        mirror = 1 - 2 * flip * (uniform[2] < 0.5)
        size, shape = 2 ** (0.2 * zoom * normal[0]), 2 ** (0.2 * stretch * normal[1])
        first = _rotations(quarters * (4 * uniform[3]).floor() * (math.pi / 2) + before)
        linear = (first * torch.stack([size * shape * mirror, size / shape], 1)[:, None]) @ _rotations(after)
        right, down = (
            2 * (shift * ((2 * whole - 1) * side / 8).round() / side + slide * part / 8)
            for side, whole, part in zip((width, height), uniform[4:], normal[2:], strict=True)
        )
        (a, b), (c, d), aspect = linear[:, 0].T, linear[:, 1].T, width / height
        return torch.stack([a, b / aspect, right, c * aspect, d, down], 1).view(count, 2, 3)

    def _recoloured(self, pictures: Tensor) -> Tensor:
        count, device = len(pictures), pictures.device
        applied, uniform = self._applied(count, 5), torch.rand(2, count, device=device)
        brightness, contrast, saturation = applied[:3] * torch.empty(3, count, device=device).normal_()
        gain = 2 ** (0.5 * contrast)
        luma = gain * (1 - 2 * applied[3] * (uniform[0] < 0.5))
        hue = applied[4] * (2 * uniform[1] - 1) * math.pi
        return recoloured(
            split_colours(pictures, self.channels), luma, gain * 2**saturation, 0.2 * brightness * luma, hue
        )


def _rotations(angles: Tensor) -> Tensor:
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)
