"""The nearest pictures of a set, by a distance that forgives noise, shifts and mirroring."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.fft import irfft2, rfft2
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, pad

from zoo.pictures.decoding import opaque
from zoo.pictures.tensors import to_floats

LONGEST_SIDE = 64  # larger pictures are compared at this size
LONGEST_SHIFT = 1 / 8
SKETCH_CELLS, SKETCH_SHIFTS = 6, 9
CANDIDATES = 16
PIXELS_AT_ONCE, SKETCHES_AT_ONCE = 1 << 20, 2048


def softened(images: np.ndarray) -> Tensor:
    """uint8 NHWC pictures as they are compared: small, on white, and blurred enough to lose noise."""
    pictures = _floats(images)
    scale = min(1, LONGEST_SIDE / max(pictures.shape[2:]))
    passes = 1 if max(pictures.shape[2:]) <= LONGEST_SIDE / 2 else 2
    rows, columns = (_softening(side, max(1, round(side * scale)), passes) for side in pictures.shape[2:])
    return rows @ pictures @ columns.T


@functools.cache
def _softening(side: int, smaller: int, passes: int) -> Tensor:
    matrix = adaptive_avg_pool2d(torch.eye(side)[None], (smaller, side))
    for _ in range(passes):
        matrix = avg_pool2d(pad(matrix, (0, 0, 1, 1), "replicate"), (3, 1), 1)
    return matrix[0]


def nearest(queries: np.ndarray, images: np.ndarray, shifts: int = SKETCH_SHIFTS) -> tuple[Tensor, Tensor]:
    """For each query, the distances to a few of the nearest `images` and their indices, nearest first.

    The distance is the root mean square difference between the middle of the query and the part of the picture, or
    of its mirror image, that fits it best. The first search tries `shifts` places along each axis.
    """
    indices = _candidates(queries, images, shifts)
    pairs = zip(queries, indices.numpy(), strict=True)
    distances, order = torch.stack(
        [_distances(softened(query[None]), softened(images[near])) for query, near in pairs]
    ).sort(1)
    return distances, indices.gather(1, order)


def _floats(images: np.ndarray) -> Tensor:
    return to_floats(torch.tensor(opaque(images)).permute(0, 3, 1, 2).contiguous())


def _margin(side: int) -> int:
    """Within it lies the middle, which no shift takes out of the frame."""
    return min(math.ceil(side * LONGEST_SHIFT), (side - 1) // 2)


def _in_parts(images: np.ndarray) -> Iterator[Tensor]:
    count = max(1, PIXELS_AT_ONCE // math.prod(images.shape[1:3]))
    return (_floats(images[start : start + count]) for start in range(0, len(images), count))


def _sketches(images: np.ndarray, shifts: list[float]) -> Tensor:
    """(N, shifts², C, cells, cells)."""
    rows, columns = (_cells(side, shifts) for side in images.shape[1:3])
    sketches = torch.cat([rows @ part @ columns.T for part in _in_parts(images)])
    by_shift = sketches.unflatten(3, (len(shifts), -1)).unflatten(2, (len(shifts), -1))
    return by_shift.permute(0, 2, 4, 1, 3, 5).flatten(1, 2)


def _cells(side: int, shifts: list[float]) -> Tensor:
    """A matrix that averages the middle of an axis into cells, once for each share of the longest shift."""
    margin = _margin(side)
    starts = [margin + round(shift * margin) for shift in shifts]
    windows = torch.stack([torch.eye(side)[start : start + side - 2 * margin] for start in starts])
    return adaptive_avg_pool2d(windows, (SKETCH_CELLS, side)).flatten(0, 1)


def _candidates(queries: np.ndarray, images: np.ndarray, shifts: int) -> Tensor:
    """A first search on tiny sketches, which passes over the set once."""
    moved = _sketches(queries, torch.linspace(-1, 1, shifts).tolist())
    moved = torch.cat([moved, moved.flip(-1)], 1).flatten(2)
    best, indices = torch.empty(len(queries), 0), torch.empty(len(queries), 0, dtype=torch.long)
    for start in range(0, len(images), SKETCHES_AT_ONCE):
        still = _sketches(images[start : start + SKETCHES_AT_ONCE], [0]).flatten(1)
        gaps = torch.full((len(queries), len(still)), torch.inf)
        for variant in moved.unbind(1):
            torch.minimum(
                gaps, torch.addmm(variant.square().sum(1, keepdim=True), variant, still.T, alpha=-2), out=gaps
            )
        gaps = torch.cat([best, gaps + still.square().sum(1)], 1)
        best, places = gaps.topk(min(CANDIDATES, gaps.shape[1]), largest=False)
        indices = torch.cat([indices, torch.arange(start, start + len(still)).expand(len(queries), -1)], 1).gather(
            1, places
        )
    return indices


def _distances(query: Tensor, pictures: Tensor) -> Tensor:
    """‖a - b‖² = ‖a‖² + ‖b‖² - 2 a·b, whose last two terms are correlations over all shifts."""
    size, (rows, columns) = pictures.shape[2:], map(_margin, pictures.shape[2:])
    middles = torch.cat([query, query.flip(-1)])[..., rows : size[0] - rows, columns : size[1] - columns]
    window = rfft2(torch.ones(middles.shape[2:]), size).conj()
    products = (rfft2(pictures)[:, None] * rfft2(middles, size).conj()).sum(2)
    moving = irfft2(rfft2(pictures.square().sum(1, keepdim=True)) * window - 2 * products, size)
    least = moving[..., : 2 * rows + 1, : 2 * columns + 1].amin((1, 2, 3)) + middles[0].square().sum()
    return (least / middles[0].numel()).clamp(min=0).sqrt()
