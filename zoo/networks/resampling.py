"""Resampling by a symmetric filter, with zeros past the edges. Input and output always share their centre."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv_transpose2d, pad

from zoo.networks.convolution import Pair, convolved
from zoo.networks.devices import working_dtype

Taps = tuple[float, ...]  # applied along both axes
Kernel = tuple[Taps, ...]

BILINEAR: Taps = (1 / 8, 3 / 8, 3 / 8, 1 / 8)
# In training and up to this side, a product with a banded matrix beats a convolution per channel, for all its zeros.
LONGEST_MATRIX_SIDE = 160
MOST_TAPS_IN_ONE_PASS = 4


def doubled(x: Tensor) -> Tensor:
    return resampled(x, BILINEAR, (2 * x.shape[2], 2 * x.shape[3]), up=2)


def halved(x: Tensor) -> Tensor:
    return resampled(x, BILINEAR, (x.shape[2] // 2, x.shape[3] // 2), down=2)


def blurred(x: Tensor, growth: int) -> Tensor:
    """`growth` is 1 or -1: a filter of even length moves the pixels to between the old ones."""
    return resampled(x, BILINEAR, (x.shape[2] + growth, x.shape[3] + growth))


def resampled(x: Tensor, taps: Taps | Kernel, size: Sequence[int], up: int = 1, down: int = 1) -> Tensor:
    """Spread the pixels `up` apart, filter them, and keep `size` of them, `down` apart. One of the two is 1."""
    x = x.to(working_dtype(x))
    rows, columns = (
        ((old - 1) * up + len(taps) - 1 - (new - 1) * down) // 2 for old, new in zip(x.shape[2:], size, strict=True)
    )
    if max(*x.shape[2:], *size) <= LONGEST_MATRIX_SIDE and (x.requires_grad or x.dtype != torch.float32):
        count, channels, height, width = x.shape
        axes = (height, size[0], rows), (width, size[1], columns)
        vertical, horizontal = _matrices(taps, axes, up, down, x.dtype, x.device)
        y = torch.bmm(horizontal.expand(count * height, -1, -1), x.permute(0, 2, 3, 1).reshape(-1, width, channels))
        y = torch.bmm(vertical.expand(count, -1, -1), y.view(count, vertical.shape[1], -1))
        return y.view(count, *size, channels).permute(0, 3, 1, 2)
    separable = not isinstance(taps[0], tuple)
    if separable and len(taps) > MOST_TAPS_IN_ONE_PASS:
        x = _filtered(x, (taps,), (1, up), (1, down), (0, columns))
        return _filtered(x, tuple(zip(taps)), (up, 1), (down, 1), (rows, 0))
    kernel = tuple(map(tuple, np.outer(taps, taps))) if separable else taps
    return _filtered(x, kernel, (up, up), (down, down), (rows, columns))


def _filtered(x: Tensor, kernel: tuple, up: Pair, down: Pair, crop: Pair) -> Tensor:
    """`crop` is what each side loses of the full convolution."""
    channels = x.shape[1]
    weight = _per_channel(kernel, up[0] * up[1], channels, x.dtype, x.device)
    if up == (1, 1):
        return convolved(x, weight, down, (len(kernel) - 1 - crop[0], len(kernel[0]) - 1 - crop[1]), channels)
    x = conv_transpose2d(x, weight, None, up, [max(side, 0) for side in crop], 0, channels)
    return pad(x, [max(-side, 0) for side in (crop[1], crop[1], crop[0], crop[0])]) if min(crop) < 0 else x


def _kept[**Arguments, Result](make: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cached for good, since a recorded step goes on reading them. An export's tensors hold no values to keep."""
    cached: Callable[..., Result] = cache(torch.inference_mode(False)(make))
    return lambda *args, **kwargs: (make if torch.compiler.is_compiling() else cached)(*args, **kwargs)


@_kept
def _matrices(
    taps: Taps | Kernel, axes: tuple, up: int, down: int, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, Tensor]:
    """A kernel is a sum of separable terms. Those that matter at this precision are stacked into the two matrices."""
    left = right = np.array([taps])
    if left.ndim == 3:
        scales, vectors = np.linalg.eigh(left[0])
        kept = abs(scales) > abs(scales).max() * torch.finfo(dtype).eps / 4
        left, right = (vectors * scales).T[kept], vectors.T[kept]

    def banded(terms: np.ndarray, old: int, new: int, crop: int) -> Tensor:
        place = crop + down * np.arange(new)[:, None] - up * np.arange(old)
        weights = np.where((place >= 0) & (place < len(taps)), np.take(terms, place, 1, mode="clip"), 0)
        return torch.tensor(up * weights, dtype=dtype, device=device)

    return banded(left, *axes[0]).permute(1, 2, 0).flatten(1), banded(right, *axes[1]).flatten(0, 1)


@_kept
def _per_channel(kernel: Kernel, gain: int, channels: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(gain * np.array(kernel), dtype=dtype, device=device).repeat(channels, 1, 1, 1)
