"""The alias-free generator of StyleGAN3. Lengths are in canvases, and frequencies in cycles per canvas."""

import math
from dataclasses import dataclass
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear, normalize

from zoo.errors import ZooError
from zoo.networks.canvas import MAX_LEVELS, channels_at
from zoo.networks.conv import LEAK
from zoo.networks.convolution import convolved
from zoo.networks.noise import Noise
from zoo.networks.resampling import resampled
from zoo.networks.running import RunningMean
from zoo.networks.styles import filters
from zoo.networks.styles.generator import Sizes, StyleGenerator, StyleLayout
from zoo.networks.styles.layers import ACTIVATION_GAIN, Dense, Modulated, ToPicture, clamped, per_channel, random_weight
from zoo.spec import Spec

PAPER = "Karras et al. 2021, Alias-Free Generative Adversarial Networks, arXiv:2106.12423"
OVERSAMPLING = 2
MAGNITUDE_RATE = 0.002
VALUES_AT_ONCE = 1 << 22  # of the oversampled signal, when no gradient needs all of it


class Layout(StyleLayout):
    layers: int = Field(6, ge=2, le=MAX_LEVELS)
    critical_layers: int = Field(1, ge=0)  # the last ones, which hold all the detail that the picture can
    kernel: int | None = Field(None, ge=1, le=7)  # by default 1 with radial filters, and else 3
    margin: int = Field(4, ge=0, le=32)
    filter_size: int = Field(6, ge=2, le=16)
    first_cutoff: float = Field(2.0, ge=0.25, le=512)
    first_stopband: float = Field(2**2.1, ge=0.5, le=1024)
    last_stopband_ratio: float = Field(2**0.3, ge=1, le=4)
    output_scale: float = Field(0.25, gt=0)

    @model_validator(mode="after")
    def _bands_make_sense(self) -> Self:
        if self.critical_layers >= self.layers or self.first_stopband <= self.first_cutoff:
            raise ValueError("critical_layers must be below layers, and first_cutoff below first_stopband")
        return self


@dataclass(frozen=True)
class Signal:
    """What a layer puts out."""

    channels: int
    size: tuple[int, int]
    rate: int
    cutoff: float
    half_width: float  # of the transition band

    def band(self, rate: int) -> tuple[float, float]:
        return self.cutoff / rate, self.half_width / rate


def signals(spec: Spec, layout: Any) -> list[Signal]:
    """Cutoffs and stopbands rise geometrically to those of the picture (the paper's figure 4c)."""
    side, result = 2 ** math.ceil(math.log2(max(spec.size))), []
    if layout.widths and len(layout.widths) != layout.layers:
        raise ZooError(f"This generator has {layout.layers} layers. Give as many widths, or none.")
    for index in range(layout.layers):
        share = min(index / (layout.layers - layout.critical_layers), 1)
        cutoff = layout.first_cutoff * (side / 2 / layout.first_cutoff) ** share
        stopband = layout.first_stopband * (side / 2 * layout.last_stopband_ratio / layout.first_stopband) ** share
        rate = side if index == layout.layers - 1 else 2 ** math.ceil(math.log2(min(2 * stopband, side)))
        margin = layout.margin if index < layout.layers - 1 else 0
        height, width = (math.ceil(length * rate / side) + 2 * margin for length in spec.shape[1:])
        channels = (
            layout.widths[index]
            if layout.widths
            else channels_at(2 ** round(math.log2(2 * cutoff)), layout.width) << layout.radial
        )
        result.append(Signal(channels, (height, width), rate, cutoff, max(stopband, rate / 2) - cutoff))
    return result


class Waves(nn.Module):
    """Fourier features, turned and moved by the first style and then by `transform`, and mixed."""

    frequencies: Tensor
    phases: Tensor
    transform: Tensor  # 3x3, from a place in the picture to the place that it shows

    def __init__(self, w_dim: int, signal: Signal) -> None:
        super().__init__()
        self.signal, self.pose = signal, Dense(w_dim, 4)
        self.weight = random_weight(signal.channels, signal.channels)
        for name, shape in (("frequencies", (signal.channels, 2)), ("phases", signal.channels), ("transform", (3, 3))):
            self.register_buffer(name, torch.empty(shape))
        if not self.weight.is_meta:
            radii = signal.cutoff * torch.rand(signal.channels, 1).sqrt()  # uniform over the disc
            self.frequencies.copy_(radii * normalize(torch.randn(signal.channels, 2)))
            self.phases.uniform_(-0.5, 0.5)
            nn.init.eye_(self.transform)
            nn.init.zeros_(self.pose.weight)
            nn.init.ones_(self.pose.bias[0])

    def forward(self, w: Tensor) -> Tensor:
        signal, pose = self.signal, self.pose(w)
        with torch.autocast(w.device.type, enabled=False):
            cos, sin, right, down = (pose / pose[:, :2].norm(dim=1, keepdim=True))[..., None].unbind(1)
            u, v = self.frequencies.T
            u, v = u * cos + v * sin, v * cos - u * sin
            u, v, shift = (torch.stack([u, v, -(u * right + v * down)], 2) @ self.transform).unbind(2)
            # A transform that shrinks the picture raises frequencies, which fade out before they could alias.
            strength = ((signal.rate / 2 - torch.hypot(u, v)) / (signal.rate / 2 - signal.cutoff)).clamp(0, 1)
            y, x = ((torch.arange(count, device=w.device) - (count - 1) / 2) / signal.rate for count in signal.size)
            u, v, phases, strength = (each[:, None, None] for each in (u, v, self.phases + shift, strength))
            waves = strength * torch.sin(2 * math.pi * (u * x[:, None] + v * y[:, None, None] + phases))
        return linear(waves, self.weight / math.sqrt(signal.channels)).permute(0, 3, 1, 2)


class Magnitude(RunningMean):
    """The gain that brings a layer's input to a mean square of 1."""

    def __init__(self) -> None:
        super().__init__(1.0, MAGNITUDE_RATE)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            self.update(x.detach().square().mean(dtype=self.value.dtype))
        return self.value.rsqrt()


class FilteredLayer(Modulated):
    """A modulated convolution, then an activation at a higher rate, of whose new frequencies only the safe remain."""

    def __init__(self, w_dim: int, source: Signal, target: Signal, layout: Any, radial: bool) -> None:
        super().__init__(w_dim, source.channels, target.channels, layout.kernel or (1 if layout.radial else 3))
        self.magnitude, self.clamp, self.size = Magnitude(), layout.clamp, target.size
        rate = OVERSAMPLING * max(source.rate, target.rate)
        self.up, self.down = rate // source.rate, rate // target.rate
        self.up_taps = filters.separable(layout.filter_size * self.up, *source.band(rate))
        design = filters.radial if radial else filters.separable
        self.down_taps = design(layout.filter_size * self.down, *target.band(rate))
        self.fine_size = [(side - 1) * self.down + len(self.down_taps) for side in self.size]

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        style, overhang = self.style(w), self.weight.shape[2] - 1
        scale = self.demodulation(style) * (self.magnitude(x) * ACTIVATION_GAIN)
        x = convolved(x * per_channel(style, x), self.weight, padding=(overhang, overhang))
        x = torch.addcmul(per_channel(self.bias * ACTIVATION_GAIN, x), x, per_channel(scale, x))
        if x.requires_grad or torch.compiler.is_compiling():
            return self._activated(x)
        channels = 16 * max(1, VALUES_AT_ONCE // (16 * len(x) * math.prod(self.fine_size)))
        return torch.cat([self._activated(part) for part in x.split(channels, 1)], 1)

    def _activated(self, x: Tensor) -> Tensor:
        x = resampled(x.contiguous(memory_format=torch.channels_last), self.up_taps, self.fine_size, up=self.up)
        return resampled(
            clamped(leaky_relu(x, LEAK, not x.requires_grad), self.clamp), self.down_taps, self.size, down=self.down
        )


class StyleGAN3Generator(StyleGenerator):
    """Configuration T moves its picture with `waves.transform`. With `radial`, configuration R turns it as well."""

    architecture = "stylegan3"

    class Arguments(Layout, Sizes):
        radial: bool = False

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        layout = self.arguments
        outputs = signals(spec, layout)
        self.style_count = layout.layers + 2
        self.waves = Waves(self.w_dim, outputs[0])
        last_radial = layout.layers - layout.critical_layers if layout.radial else 0
        self.layers = nn.ModuleList(
            FilteredLayer(self.w_dim, outputs[max(index - 1, 0)], target, layout, index < last_radial)
            for index, target in enumerate(outputs)
        )
        self.magnitude = Magnitude()
        self.to_picture = ToPicture(self.w_dim, outputs[-1].channels, spec.channels, layout.clamp)

    def synthesis(self, w: Tensor, noise: Noise | None = None) -> Tensor:
        first, *styles, last = self.checked_styles(w)
        x = self.waves(first)
        for layer, style in zip(self.layers, styles, strict=True):
            x = layer(x, style)
        return self.to_picture(x, last, self.magnitude(x)) * self.arguments.output_scale
