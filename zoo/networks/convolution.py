"""A convolution whose second derivative is as quick as its first, for networks under a gradient penalty.

PyTorch's own takes the second derivative group by group, as convolutions with kernels the size of the picture.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn.functional import conv2d, conv_transpose2d

from zoo.networks.devices import working_dtype

Pair = tuple[int, int]


class _InputGradient(Function):
    """Leaves a convolution's result as it is, and gives its input the gradient by a plain transposed convolution."""

    @staticmethod
    def forward(context: Any, result: Tensor, x: Tensor, weight: Tensor, *geometry: Any) -> Tensor:
        context.mark_dirty(result)
        context.save_for_backward(weight)
        context.sides, context.geometry = x.shape[2:], geometry
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (weight,), (stride, padding, groups) = context.saved_tensors, context.geometry
        axes = zip(context.sides, weight.shape[2:], stride, padding, strict=True)
        skipped = [(side + 2 * pad - kernel) % step for side, kernel, step, pad in axes]
        spread = conv_transpose2d(gradient, weight, None, stride, padding, skipped, groups)
        return gradient, spread, None, None, None, None


def convolved(x: Tensor, weight: Tensor, stride: Pair = (1, 1), padding: Pair = (0, 0), groups: int = 1) -> Tensor:
    dtype = working_dtype(x)
    x, weight = x.to(dtype), weight.to(dtype)
    if not (x.requires_grad and torch.is_grad_enabled()) or torch.compiler.is_compiling():
        return conv2d(x, weight, None, stride, padding, 1, groups)
    result = conv2d(x.detach(), weight, None, stride, padding, 1, groups)
    return _InputGradient.apply(result, x, weight, stride, padding, groups)


def same_padding(weight: Tensor) -> Pair:
    return weight.shape[2] // 2, weight.shape[3] // 2
