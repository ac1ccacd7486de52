"""A level of a generator, worked out in tiles. A processor spends longer on fresh memory than on arithmetic."""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor

VALUES_PER_TILE = 1 << 21
HALO = 2  # rows of the input, on each side, that reach a row of the output


def wants_tiles(x: Tensor) -> bool:
    """Gradients need every intermediate value in any case, and a GPU reuses its memory."""
    return x.device.type == "cpu" and not torch.is_grad_enabled() and not torch.compiler.is_compiling()


def doubled_in_tiles(
    level: Callable[[Tensor, slice, slice], dict[str, Tensor]], x: Tensor, channels: int
) -> dict[str, Tensor]:
    """What `level` gives for all of `x`: maps of twice its size and up to `channels`, by name.

    It is given a part of `x`, the pictures that this part belongs to, and the rows of the output that it covers.
    """
    count, _, height, width = x.shape
    tiles_per_picture = 4 * height * width * channels / VALUES_PER_TILE
    if count * tiles_per_picture <= 1 or not wants_tiles(x):
        return level(x, slice(None), slice(None))
    together, rows = max(1, int(1 / tiles_per_picture)), math.ceil(height / math.ceil(tiles_per_picture))
    results: dict[str, Tensor] = {}
    for first, top in itertools.product(range(0, count, together), range(0, height, rows)):
        pictures, bottom = slice(first, first + together), min(top + rows, height)
        start, stop = max(top - HALO, 0), min(bottom + HALO, height)
        for name, tile in level(x[pictures, :, start:stop], pictures, slice(2 * start, 2 * stop)).items():
            if name not in results:
                results[name] = tile.new_empty(count, 2 * height, 2 * width, tile.shape[1]).permute(0, 3, 1, 2)
            results[name][pictures, :, 2 * top : 2 * bottom] = tile[:, :, 2 * (top - start) : 2 * (bottom - start)]
    return results
