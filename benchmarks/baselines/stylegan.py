"""Plain implementations of StyleGAN2's and StyleGAN3's synthesis, as in the papers, on a generator's weights."""

import math

import torch
from torch import Tensor
from torch.nn.functional import conv2d, conv_transpose2d, leaky_relu, pad

from zoo.networks.resampling import BILINEAR
from zoo.networks.styles.layers import Modulated, ToPicture
from zoo.networks.styles.stylegan2 import StyleGAN2Generator
from zoo.networks.styles.stylegan3 import StyleGAN3Generator


def filtered(x: Tensor, taps: tuple, size: tuple[int, ...], up: int = 1, down: int = 1) -> Tensor:
    """Insert zeros, pad, filter and drop pixels, each at full size. A long separable filter takes two passes."""
    count, channels, height, width = x.shape
    if up > 1:
        x = pad(x.reshape(count, channels, height, 1, width, 1), (0, up - 1, 0, 0, 0, up - 1))
        x = x.reshape(count, channels, height * up, width * up)
    margins = []
    for old, new in ((width, size[1]), (height, size[0])):
        margin = ((new - 1) * down + len(taps) - (old - 1) * up - 1) // 2
        margins += [margin, margin - (up - 1)]
    x, kernel = pad(x, margins), torch.tensor(taps, device=x.device) * up
    if kernel.ndim == 2:
        kernels = [kernel * up]
    else:
        kernels = [kernel[None], kernel[:, None]] if len(taps) > len(BILINEAR) else [torch.outer(kernel, kernel)]
    for each in kernels:
        x = conv2d(x, each.repeat(channels, 1, 1, 1), groups=channels)
    return x[..., ::down, ::down]


def weights_by_sample(layer: Modulated, w: Tensor) -> Tensor:
    """(N, outputs, inputs, k, k), modulated and demodulated: equations 1 and 3 of arXiv:1912.04958."""
    weights = layer.weight.contiguous() * layer.style(w)[:, None, :, None, None]
    return weights * (weights.square().sum((2, 3, 4), keepdim=True) + 1e-8).rsqrt()


def grouped(x: Tensor, weights: Tensor, padding: int = 0) -> Tensor:
    """One group for each sample."""
    y = conv2d(x.reshape(1, -1, *x.shape[2:]), weights.flatten(0, 1), padding=padding, groups=len(x))
    return y.reshape(len(x), -1, *y.shape[2:])


def grouped_doubling(x: Tensor, weights: Tensor) -> Tensor:
    """A transposed convolution never multiplies the inserted zeros, which spares the baseline 3/4 of this work."""
    y = conv_transpose2d(x.reshape(1, -1, *x.shape[2:]), weights.transpose(1, 2).flatten(0, 1), stride=2, groups=len(x))
    return filtered(
        y.reshape(len(x), -1, *y.shape[2:]), tuple(2 * tap for tap in BILINEAR), [2 * s for s in x.shape[2:]]
    )


def clamped(x: Tensor, bound: float | None) -> Tensor:
    return x if bound is None else x.clamp(-bound, bound)


def to_picture(layer: ToPicture, x: Tensor, w: Tensor, gain: Tensor | float = 1) -> Tensor:
    weights = layer.weight * layer.style(w)[:, None, :, None, None] * gain / math.sqrt(x.shape[1])
    return clamped(grouped(x, weights) + layer.bias[:, None, None], layer.clamp)


def stylegan2(generator: StyleGAN2Generator, styles: Tensor) -> Tensor:
    """With skip connections and constant noise."""
    x, pictures, index = generator.start["constant"].contiguous().repeat(len(styles), 1, 1, 1), None, 0
    for level, block in enumerate(generator.blocks):
        for layer in filter(None, (block.up, block.layer)):
            weights = weights_by_sample(layer, styles[:, index])
            x = grouped_doubling(x, weights) if layer is block.up else grouped(x, weights, 1)
            x = x.add_(layer.grain.strength * layer.grain.constant) + layer.bias[:, None, None]
            x, index = clamped(leaky_relu(x, 0.2) * math.sqrt(2), layer.clamp), index + 1
        share = to_picture(generator.to_picture[str(level)], x, styles[:, index])
        pictures = share if pictures is None else share + filtered(pictures, BILINEAR, share.shape[2:], up=2)
    return pictures


def stylegan3(generator: StyleGAN3Generator, styles: Tensor) -> Tensor:
    x = generator.waves(styles[:, 0]).contiguous()
    for index, layer in enumerate(generator.layers, 1):
        weights = weights_by_sample(layer, styles[:, index]) * layer.magnitude.value.rsqrt()
        x = grouped(x, weights, weights.shape[-1] - 1) + layer.bias[:, None, None]
        x = filtered(x, layer.up_taps, layer.fine_size, up=layer.up)
        x = clamped(leaky_relu(x, 0.2) * math.sqrt(2), layer.clamp)
        x = filtered(x, layer.down_taps, layer.size, down=layer.down)
    gain = generator.magnitude.value.rsqrt()
    return to_picture(generator.to_picture, x, styles[:, -1], gain) * generator.arguments.output_scale
