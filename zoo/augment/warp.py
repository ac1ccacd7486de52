"""Affine warps that a gradient penalty can differentiate, which `grid_sample` alone does not allow."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn.functional import affine_grid

BILINEAR, REFLECTION = 0, 2


class _Gather(Function):
    """Bilinear sampling is linear in the pictures, so it and its transpose are each other's derivative."""

    @staticmethod
    def forward(context: Any, pictures: Tensor, grid: Tensor) -> Tensor:
        context.grid, context.shape = grid, pictures.shape
        return torch.grid_sampler_2d(pictures, grid, BILINEAR, REFLECTION, False)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Scatter.apply(gradient, context.grid, context.shape), None


class _Scatter(Function):
    @staticmethod
    def forward(context: Any, values: Tensor, grid: Tensor, shape: torch.Size) -> Tensor:
        context.grid = grid
        wanted = [True, False]
        transpose = torch.ops.aten.grid_sampler_2d_backward
        return transpose(values, values.new_zeros(shape), grid, BILINEAR, REFLECTION, False, wanted)[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Gather.apply(gradient, context.grid), None, None


def warped(pictures: Tensor, matrices: Tensor) -> Tensor:
    """Each pixel p takes the value at M (p, 1), for (N, 2, 3) matrices. Sides run from -1 to 1, and reflect."""
    with torch.autocast(pictures.device.type, enabled=False):
        return _Gather.apply(pictures.float(), affine_grid(matrices.float(), list(pictures.shape), align_corners=False))


def jittered(pictures: Tensor, amount: float) -> Tensor:
    """A warp whose matrix is within `amount` of the identity in each entry, and noise of that deviation."""
    offsets = 2 * torch.rand(len(pictures), 2, 3, device=pictures.device) - 1
    moved = warped(pictures, torch.eye(2, 3, device=pictures.device) + amount * offsets)
    return moved + amount * torch.randn_like(moved)
