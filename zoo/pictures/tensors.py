"""Between the uint8 pixels of files and the [-1, 1] of networks."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from zoo.console import progress
from zoo.networks.ranges import check_range
from zoo.pictures.collection import Pictures

PIXELS_AT_ONCE = 1 << 18


def to_floats(pixels: Tensor) -> Tensor:
    return pixels / 127.5 - 1


def as_floats(pictures: Pictures) -> Tensor:
    return to_floats(torch.tensor(pictures.images).movedim(-1, -3))


@torch.no_grad()
def applied(function: Callable[[Tensor], Tensor], pictures: Pictures) -> Tensor:
    """What `function` gives for all the pictures, taken a few at a time."""
    results, count = torch.empty(0), max(1, PIXELS_AT_ONCE // (pictures.size.width * pictures.size.height))
    with progress("Reading", len(pictures), leave=False) as bar:
        for start in range(0, len(pictures), count):
            part = function(as_floats(pictures[start : start + count]))
            if not start:  # a list of small parts would pin the heap
                results = torch.empty(len(pictures), *part.shape[1:], dtype=part.dtype)
            results[start : start + count] = part
            bar.update(len(part))
    return results


def to_pixels(pictures: Tensor) -> np.ndarray:
    """(..., C, H, W) in [-1, 1] to the uint8 (..., H, W, C) that is saved and scored."""
    check_range(pictures)
    levels = (pictures.detach().float() * 127.5 + 127.5).round().clamp(0, 255)
    return levels.to(torch.uint8).movedim(-3, -1).contiguous().cpu().numpy()


def rows_to_pixels(rows: Sequence[Tensor]) -> np.ndarray:
    """The cells of a grid, from one tensor per row. Small pictures are enlarged with their pixels left plain to see."""
    return to_pixels(torch.cat([interpolate(row.cpu(), rows[-1].shape[2:], mode="nearest-exact") for row in rows]))
