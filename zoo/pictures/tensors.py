"""Between the uint8 pixels of files and the [-1, 1] of networks."""

import numpy as np
import torch
from torch import Tensor

from zoo.errors import ZooError

RANGE_TOLERANCE = 1e-3


def to_floats(pixels: Tensor) -> Tensor:
    return pixels / 127.5 - 1


def check_range(pictures: Tensor) -> None:
    if not pictures.detach().abs().max() <= 1 + RANGE_TOLERANCE:  # also true of NaN
        low, high = pictures.detach().aminmax()
        raise ZooError(f"Float pictures must lie within [-1, 1], but these span [{low:g}, {high:g}]. Rescale them.")


def to_pixels(pictures: Tensor) -> np.ndarray:
    """(N, C, H, W) in [-1, 1] to the uint8 (N, H, W, C) that is saved and scored."""
    check_range(pictures)
    levels = (pictures.detach().float() * 127.5 + 127.5).round().clamp(0, 255)
    return levels.to(torch.uint8).permute(0, 2, 3, 1).contiguous().cpu().numpy()
