"""Ways from pictures to noise: x_t = α_t x + σ_t ε, where t runs from 0 to 1."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

DATA_DEVIATION = 0.5
SIGMA_MIN, SIGMA_MAX = 0.002, 80.0

PathName = Literal["cosine", "straight", "exploding"]


class Level(NamedTuple):
    """α and σ, each (N, 1, 1, 1) or a single number."""

    signal: Tensor
    noise: Tensor

    def mixed(self, pictures: Tensor, noise: Tensor) -> Tensor:
        return self.signal * pictures + self.noise * noise


class Path(NamedTuple):
    at: Callable[[Tensor], Level]
    floor: float = 0  # the σ that counts as clean


def _cosine(t: Tensor) -> Level:
    return Level(torch.sin((1 - t) * math.pi / 2), torch.sin(t * math.pi / 2))  # sines, so that both ends are exact


def _straight(t: Tensor) -> Level:
    return Level(1 - t, t)


def _exploding(t: Tensor) -> Level:
    """Equal steps of t turn the mix of picture and noise by equal angles."""
    angle = t * math.atan((SIGMA_MAX - SIGMA_MIN) / DATA_DEVIATION)
    return Level(torch.ones_like(t), SIGMA_MIN + DATA_DEVIATION * angle.tan())


PATHS: dict[PathName, Path] = {
    "cosine": Path(_cosine),
    "straight": Path(_straight),
    "exploding": Path(_exploding, SIGMA_MIN),
}
