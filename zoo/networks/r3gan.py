"""The networks of R3GAN: residual bottlenecks between bilinear resamplers, with no normalisation."""

import math
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from zoo.networks.canvas import Canvas, Channels, Patch, PerLevel
from zoo.networks.conv import LEAK
from zoo.networks.convolution import convolved, same_padding
from zoo.networks.generator import LatentGenerator
from zoo.networks.labels import LabelEncoder, Labels
from zoo.networks.noise import Noise
from zoo.networks.resampling import doubled, halved
from zoo.networks.styles.layers import per_channel, random_weight
from zoo.spec import Spec
from zoo.validation import Fields

PAPER = "Huang et al. 2024, The GAN is dead; long live the GAN!, arXiv:2501.05441"
LEAKY_GAIN = math.sqrt(2 / (1 + LEAK**2))


class Layout(Fields):
    """Lists run from the coarsest level, and their last entry serves for any further ones."""

    widths: PerLevel | None = None  # by default they follow from the width
    blocks: PerLevel = (1,)
    group_sizes: PerLevel = (16,)
    expansion: int = Field(2, ge=1, le=8)
    kernel: int = Field(3, ge=1, le=7)
    label_dim: Channels = 64
    patch: Patch = 1

    @model_validator(mode="after")
    def _has_a_centre(self) -> Self:
        if self.kernel % 2 == 0:
            raise ValueError("kernel must be odd")
        return self


class GeneratorLayout(Layout):
    bounded: bool = False  # ends in a tanh, which draws a plain black or white ground easily


class Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 1, groups: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        self.groups, fan_in = groups, inputs // groups * kernel**2
        self.weight = random_weight(outputs, inputs // groups, kernel, kernel, deviation=gain / math.sqrt(fan_in))

    def forward(self, x: Tensor) -> Tensor:
        return convolved(x, self.weight, padding=same_padding(self.weight), groups=self.groups)


class Bottleneck(nn.Module):
    """Widen, convolve in groups, and narrow. Fix-up: it starts as the identity, and `depth` blocks learn like one."""

    def __init__(self, width: int, group_size: int, depth: int, layout: Layout) -> None:
        super().__init__()
        wide, gain = width * layout.expansion, LEAKY_GAIN * depth**-0.25
        self.widen = Convolution(width, wide, gain=gain)
        self.spread = Convolution(wide, wide, layout.kernel, wide // math.gcd(wide, group_size), gain)
        self.narrow = Convolution(wide, width, gain=0)
        self.wide_bias, self.spread_bias = nn.Parameter(torch.zeros(wide)), nn.Parameter(torch.zeros(wide))

    def forward(self, x: Tensor) -> Tensor:
        y = leaky_relu(self.widen(x) + per_channel(self.wide_bias, x), LEAK)
        y = leaky_relu(self.spread(y) + per_channel(self.spread_bias, x), LEAK)
        return x + self.narrow(y)


def _stages(canvas: Canvas, widths: list[int], layout: Layout) -> nn.ModuleList:
    counts, sizes = canvas.per_level(layout.blocks), canvas.per_level(layout.group_sizes)
    return nn.ModuleList(
        nn.Sequential(*(Bottleneck(width, size, sum(counts), layout) for _ in range(count)))
        for width, count, size in zip(widths, counts, sizes, strict=True)
    )


def _transitions(inputs: list[int], outputs: list[int]) -> nn.ModuleList:
    """Entry k lies between levels k and k + 1."""
    pairs = zip(inputs, outputs, strict=True)
    return nn.ModuleList(nn.Identity() if old == new else Convolution(old, new) for old, new in pairs)


def _label_encoder(spec: Spec, size: int, gain: float) -> LabelEncoder | None:
    if not spec.labelled:
        return None
    encoder = LabelEncoder(spec, size)
    nn.init.normal_(encoder.weight, std=gain / math.sqrt(max(1, len(spec.classes))))
    return encoder


class Basis(nn.Module):
    """A learnt pattern per channel, on the coarsest grid."""

    def __init__(self, width: int, grid: tuple[int, int], deviation: float) -> None:
        super().__init__()
        self.patterns = random_weight(1, width, *grid, deviation=deviation)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.patterns.to(x.dtype)


class R3Generator(LatentGenerator):
    architecture = "r3gan"
    largest_block = 8

    class Arguments(GeneratorLayout):
        z_dim: Channels = 64
        width: Channels = 32

    class Options(Fields):
        original_seeds: bool = False

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        layout, self.canvas, self.z_dim = self.arguments, Canvas(spec, self.arguments.patch), self.arguments.z_dim
        widths = self.canvas.widths(layout.widths, layout.width)
        self.encode_label = _label_encoder(spec, layout.label_dim, 1.0)
        self.to_weights = Convolution(self.z_dim + layout.label_dim * spec.labelled, widths[0])
        self.basis = Basis(widths[0], self.canvas.grid, 1.0)
        self.stages = _stages(self.canvas, widths, layout)
        self.transitions = _transitions(widths[:-1], widths[1:])
        self.to_picture = Convolution(widths[-1], self.canvas.square_channels, self.canvas.square_kernel)

    def forward(self, z: Tensor, labels: Labels | None = None) -> Tensor:
        checked, z = self.checked_labels(z, labels), z.to(self.basis.patterns.dtype)
        if self.encode_label is not None:
            z = torch.cat([z, self.encode_label(checked)], 1)
        x = self.basis(self.to_weights(z[..., None, None])).contiguous(memory_format=torch.channels_last)
        for stage, transition in zip(self.stages, self.transitions, strict=False):
            x = doubled(transition(stage(x)))
        pictures = self.canvas.cropped(self.canvas.unpacked(self.to_picture(self.stages[-1](x))))
        return pictures.tanh() if self.arguments.bounded else pictures

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        return self(self.latents(noise, truncation, options.get("original_seeds", False)), labels)


class R3Discriminator(nn.Module):
    """The generator's mirror image. Labels enter by projection."""

    def __init__(self, spec: Spec, width: int, layout: Layout) -> None:
        super().__init__()
        self.canvas = Canvas(spec, layout.patch)
        widths = self.canvas.widths(layout.widths, width)
        self.from_picture = Convolution(self.canvas.square_channels, widths[-1], self.canvas.square_kernel)
        self.stages = _stages(self.canvas, widths, layout)
        self.transitions = _transitions(widths[1:], widths[:-1])
        self.basis = Basis(widths[0], self.canvas.grid, math.prod(self.canvas.grid) ** -0.5)
        self.judge = Convolution(widths[0], layout.label_dim if spec.labelled else 1)
        self.encode_label = _label_encoder(spec, layout.label_dim, layout.label_dim**-0.5)

    def input_blocks(self) -> list[list[nn.Module]]:
        finest, *coarser = ([self.stages[k + 1], self.transitions[k]] for k in reversed(range(len(self.transitions))))
        return [[self.from_picture, *finest], *coarser]

    def forward(self, pictures: Tensor, labels: Tensor | None = None) -> Tensor:
        squares = self.canvas.packed(self.canvas.padded(pictures))
        x = self.from_picture(squares).contiguous(memory_format=torch.channels_last)
        for level in range(len(self.transitions), 0, -1):
            x = self.transitions[level - 1](halved(self.stages[level](x)))
        pooled = self.basis(self.stages[0](x).to(self.basis.patterns.dtype)).sum((2, 3))
        with torch.autocast(x.device.type, enabled=False):  # the loss is a difference of two of these
            x = pooled @ self.judge.weight.flatten(1).T
            return x.squeeze(1) if self.encode_label is None else (x * self.encode_label(labels)).sum(1)
