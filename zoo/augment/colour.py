"""Changes of colour. Pictures may be stacked along their channels, and then all change alike."""

import math

import torch
from torch import Tensor


def split_colours(pictures: Tensor, channels: int) -> Tensor:
    """(N, stacked, C, H, W)."""
    return pictures.float().unflatten(1, (-1, channels))


def recoloured(colours: Tensor, luma: Tensor, chroma: Tensor, offset: Tensor, hue: Tensor | None = None) -> Tensor:
    """Scale each picture's gray part and the rest, turn the rest about the gray axis, and add an offset."""
    luma, chroma, offset = (each.view(-1, 1, 1, 1, 1) for each in (luma, chroma, offset))
    gray = colours.mean(2, keepdim=True)
    tint = colours - gray
    if hue is not None and colours.shape[2] == 3:
        angle, quarter_turn = hue.view(-1, 1, 1, 1, 1), (tint.roll(1, 2) - tint.roll(-1, 2)) / math.sqrt(3)
        tint = torch.addcmul(tint * angle.cos(), quarter_turn, angle.sin())
    return torch.addcmul(torch.addcmul(offset, gray, luma), tint, chroma).flatten(1, 2)
