"""The generator of StyleGAN2."""

import math
from collections.abc import Sequence
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from zoo.networks.canvas import Canvas, Patch
from zoo.networks.conv import LEAK
from zoo.networks.convolution import convolved
from zoo.networks.noise import Noise
from zoo.networks.resampling import doubled
from zoo.networks.styles.generator import Sizes, StyleGenerator, StyleLayout
from zoo.networks.styles.layers import (
    ACTIVATION_GAIN,
    Modulated,
    Projection,
    ToPicture,
    clamped,
    per_channel,
    random_weight,
)
from zoo.networks.styles.tiles import doubled_in_tiles
from zoo.spec import Spec

PAPER = "Karras et al. 2020, Training Generative Adversarial Networks with Limited Data, arXiv:2006.06676"


class Layout(StyleLayout):
    paths: Literal["skip", "residual", "plain"] = "skip"
    noise: bool = True
    patch: Patch = 1
    bounded: bool = False  # ends in a tanh


class StyledLayer(Modulated):
    """Modulate, convolve, demodulate, add noise and a bias, and activate."""

    def __init__(self, w_dim: int, inputs: int, outputs: int, size: tuple[int, int], layout: Layout) -> None:
        super().__init__(w_dim, inputs, outputs, 3)
        self.width, self.clamp = size[1], layout.clamp
        self.grain = Grain(size) if layout.noise else None

    def forward(self, x: Tensor, w: Tensor, grain: Tensor | None, gain: float = 1.0) -> Tensor:
        style, scale = self.style(w), gain * ACTIVATION_GAIN
        x = x * per_channel(style, x)
        x = convolved(x, self.weight, padding=(1, 1)) if x.shape[3] == self.width else self.doubling(x)
        x = x * per_channel(self.demodulation(style) * scale, x)
        x += per_channel(self.bias * scale, x)
        if grain is not None:
            x += (grain * scale).to(x.dtype)
        return clamped(leaky_relu(x, LEAK, inplace=True), self.clamp, gain)


class Grain(nn.Module):
    """Noise for each place of a level, at a learnt strength."""

    constant: Tensor

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.strength = nn.Parameter(torch.zeros(()))
        self.register_buffer("constant", nn.init.normal_(torch.empty(size)))

    def forward(self, count: int, noise: Noise | None) -> Tensor:
        if noise is not None:
            return self.strength * noise.normal(1, *self.constant.shape)
        fresh = self.constant.new_empty(count, 1, *self.constant.shape).normal_() if self.training else self.constant
        return (self.strength * fresh).expand(count, 1, -1, -1)


class Block(nn.Module):
    """One level. `inputs` is None for the first, which starts from a learnt constant."""

    def __init__(self, w_dim: int, inputs: int | None, outputs: int, size: tuple[int, int], layout: Layout) -> None:
        super().__init__()
        self.up = StyledLayer(w_dim, inputs, outputs, size, layout) if inputs else None
        self.layer = StyledLayer(w_dim, outputs, outputs, size, layout)
        self.shortcut = Projection(inputs, outputs) if inputs and layout.paths == "residual" else None

    def grains(self, count: int, noise: Noise | None) -> list[Tensor]:
        return [layer.grain(count, noise) for layer in (self.up, self.layer) if layer and layer.grain]

    def forward(self, x: Tensor, styles: Sequence[Tensor], grains: Sequence[Tensor]) -> Tensor:
        first, last = (grains[0], grains[-1]) if grains else (None, None)
        y = x if self.up is None else self.up(x, styles[0], first)
        if self.shortcut is None:
            return self.layer(y, styles[-1], last)
        return self.layer(y, styles[-1], last, math.sqrt(0.5)) + doubled(self.shortcut(x, math.sqrt(0.5)))


class StyleGAN2Generator(StyleGenerator):
    """A learnt constant is doubled level by level, and each level adds its share to the picture."""

    architecture = "stylegan2"

    class Arguments(Layout, Sizes):
        pass

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        layout, self.canvas = self.arguments, Canvas(spec, self.arguments.patch)
        self.widths = widths = self.canvas.widths(layout.widths, layout.width)
        self.style_count = 2 * len(widths)
        self.start = nn.ParameterDict({"constant": random_weight(1, widths[0], *self.canvas.grid)})
        self.blocks = nn.ModuleList(
            Block(self.w_dim, inputs, outputs, self.canvas.size(level), layout)
            for level, (inputs, outputs) in enumerate(zip([None, *widths], widths, strict=False))
        )
        drawing = range(len(widths)) if layout.paths == "skip" else [len(widths) - 1]
        self.to_picture = nn.ModuleDict(
            {str(k): ToPicture(self.w_dim, widths[k], self.canvas.square_channels, layout.clamp) for k in drawing}
        )

    def synthesis(self, w: Tensor, noise: Noise | None = None) -> Tensor:
        styles, maps, pictures = self.checked_styles(w), {"features": self.start["constant"]}, None
        for level, width in enumerate(self.widths):
            maps = self._level(level, width, maps["features"], styles[max(2 * level - 1, 0) : 2 * level + 2], noise)
            if "share" in maps:
                share = self.canvas.unpacked(maps["share"])
                with torch.autocast(w.device.type, enabled=False):
                    pictures = share if pictures is None else share + doubled(pictures)
        assert pictures is not None  # the last level always draws
        return self.canvas.cropped(pictures.tanh() if self.arguments.bounded else pictures)

    def _level(
        self, level: int, width: int, x: Tensor, styles: Sequence[Tensor], noise: Noise | None
    ) -> dict[str, Tensor]:
        """The `features` for the next level, if there is one, and this level's `share` of the picture, if it draws."""
        block = cast(Block, self.blocks[level])
        grains = block.grains(styles[0].shape[0], noise)  # a trace would fix `len`

        def tile(part: Tensor, pictures: slice, rows: slice) -> dict[str, Tensor]:
            *own, drawing = (style[pictures] for style in styles)
            features = block(part, own, [grain[pictures, :, rows] for grain in grains])
            maps = {"features": features} if level < len(self.blocks) - 1 else {}
            if str(level) in self.to_picture:
                maps["share"] = self.to_picture[str(level)](features, drawing)
            return maps

        return doubled_in_tiles(tile, x, width) if level else tile(x, slice(None), slice(None))
