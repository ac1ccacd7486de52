"""Layers with an equalised learning rate: weights are stored at unit variance, and scaled when they are used."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import conv_transpose2d, leaky_relu, linear

from zoo.networks.conv import LEAK
from zoo.networks.convolution import convolved, same_padding
from zoo.networks.devices import working_dtype
from zoo.networks.resampling import blurred

ACTIVATION_GAIN = math.sqrt(2)
EPSILON = 1e-8


def random_weight(*shape: int, deviation: float = 1.0) -> nn.Parameter:
    layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
    return nn.Parameter(nn.init.normal_(torch.empty(shape, memory_format=layout), std=deviation))


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """(C,) or (N, C) values, ready to scale or shift `x` without changing its precision."""
    return values.to(working_dtype(x))[..., None, None]


def clamped(x: Tensor, bound: float | None, gain: float = 1.0) -> Tensor:
    """In place, unless a gradient needs `x`."""
    return x if bound is None else (x.clamp if x.requires_grad else x.clamp_)(-bound * gain, bound * gain)


def normalised(x: Tensor) -> Tensor:
    return x * (x.square().mean(1, keepdim=True) + EPSILON).rsqrt()


class Dense(nn.Module):
    """A `rate` below 1 slows its learning by that factor. It always computes at the precision of its weights."""

    def __init__(self, inputs: int, outputs: int, bias: float = 0.0, rate: float = 1.0, leaky: bool = False) -> None:
        super().__init__()
        self.weight = random_weight(outputs, inputs, deviation=1 / rate)
        self.bias = nn.Parameter(torch.full([outputs], bias))
        self.gain, self.leaky = rate * (ACTIVATION_GAIN if leaky else 1), leaky

    def forward(self, x: Tensor) -> Tensor:
        scale = self.gain / math.sqrt(self.weight.shape[1])
        with torch.autocast(x.device.type, enabled=False):
            x = torch.addmm(self.bias, x.to(self.weight.dtype), self.weight.T, beta=self.gain, alpha=scale)
        return leaky_relu(x, LEAK) if self.leaky else x


class Projection(nn.Module):
    """A 1x1 convolution alone, for the short path of a residual block."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = random_weight(outputs, inputs, 1, 1)

    def forward(self, x: Tensor, gain: float) -> Tensor:
        return convolved(x, self.weight * (gain / math.sqrt(x.shape[1])))


class LeakyConvolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, clamp: float | None, down: bool = False) -> None:
        super().__init__()
        self.weight, self.bias = random_weight(outputs, inputs, kernel, kernel), nn.Parameter(torch.zeros(outputs))
        self.clamp, self.down = clamp, down

    def forward(self, x: Tensor, gain: float = 1.0) -> Tensor:
        # A gain passes through the activation unchanged, and costs less on the weights.
        weight = self.weight * (gain * ACTIVATION_GAIN / math.sqrt(self.weight[0].numel()))
        x = (
            convolved(blurred(x, 1), weight, (2, 2))
            if self.down
            else convolved(x, weight, padding=same_padding(weight))
        )
        return clamped(leaky_relu(x + per_channel(self.bias * (gain * ACTIVATION_GAIN), x), LEAK), self.clamp, gain)


class Modulated(nn.Module):
    """A convolution whose weights a style scales by input channel, w'_ijk = s_i w_ijk.

    Scaling the activations instead is the same map, and lets all the pictures of a batch share one convolution.
    """

    def __init__(self, w_dim: int, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.style = Dense(w_dim, inputs, bias=1.0)
        self.weight, self.bias = random_weight(outputs, inputs, kernel, kernel), nn.Parameter(torch.zeros(outputs))

    def demodulation(self, style: Tensor) -> Tensor:
        """1 / √(Σ_ik w'_ijk² + ε), which brings each output channel back to unit variance."""
        with torch.autocast(style.device.type, enabled=False):
            return (linear(style.square(), self.weight.square().sum((2, 3))) + EPSILON).rsqrt()

    def doubling(self, x: Tensor) -> Tensor:
        """Upsampling and the convolution commute, and in this order the weights meet a quarter of the pixels."""
        return blurred(conv_transpose2d(x, self.weight.transpose(0, 1) * 4, stride=2), -1)


class ToPicture(Modulated):
    def __init__(self, w_dim: int, inputs: int, channels: int, clamp: float | None) -> None:
        super().__init__(w_dim, inputs, channels, 1)
        self.clamp = clamp

    def forward(self, x: Tensor, w: Tensor, gain: Tensor | float = 1.0) -> Tensor:
        """Without demodulation. With so few outputs, weights for each picture are cheaper than scaled activations."""
        weights = (self.style(w) * (gain / math.sqrt(x.shape[1])))[:, None] * self.weight.flatten(1)
        pictures = (weights @ x.flatten(2)).unflatten(2, x.shape[2:])
        return clamped(pictures.to(self.bias.dtype) + self.bias[:, None, None], self.clamp)
