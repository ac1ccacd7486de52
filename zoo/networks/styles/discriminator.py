"""The discriminator that StyleGAN2 and StyleGAN3 share."""

import math
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.networks.canvas import Canvas, Channels, Patch, PerLevel
from zoo.networks.resampling import halved
from zoo.networks.styles.layers import EPSILON, Dense, LeakyConvolution, Projection
from zoo.networks.styles.mapping import Mapping, MappingLayout
from zoo.spec import Spec

WHOLE_BATCH = 1 << 16


class Layout(MappingLayout):
    mapping_layers: int = Field(0, ge=0, le=64)
    widths: PerLevel | None = None  # from the coarsest; by default they follow from the width
    paths: Literal["skip", "residual", "plain"] = "residual"
    patch: Patch = 1
    clamp: float | None = Field(None, gt=0)
    deviation_group: int = Field(4, ge=1, le=WHOLE_BATCH)
    deviation_channels: int = Field(1, ge=0, le=64)
    projection_dim: Channels | None = None  # by default the coarsest width


def with_deviation(x: Tensor, most: int, channels: int) -> Tensor:
    """Adds channels that tell how much the pictures of a small group differ, which gives a collapse away."""
    group = next(size for size in range(min(most, len(x)), 0, -1) if len(x) % size == 0)
    parts = x.float().unflatten(0, (group, -1)).unflatten(2, (channels, -1))
    deviation = ((parts - parts.mean(0)).square().mean(0) + EPSILON).sqrt().mean((2, 3, 4))
    planes = deviation.repeat(group, 1)[..., None, None].expand(-1, -1, *x.shape[2:])
    return torch.cat([x, planes.to(x.dtype)], 1)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, layout: Layout) -> None:
        super().__init__()
        self.layer = LeakyConvolution(inputs, inputs, 3, layout.clamp)
        self.down = LeakyConvolution(inputs, outputs, 3, layout.clamp, down=True)
        self.shortcut = Projection(inputs, outputs) if layout.paths == "residual" else None

    def forward(self, x: Tensor) -> Tensor:
        if self.shortcut is None:
            return self.down(self.layer(x))
        return self.down(self.layer(x), math.sqrt(0.5)) + self.shortcut(halved(x), math.sqrt(0.5))


class StyleDiscriminator(nn.Module):
    """Levels count from the coarsest, as in the generators, so that another size keeps all but the finest."""

    def __init__(self, spec: Spec, width: int, layout: Layout) -> None:
        super().__init__()
        self.canvas, self.layout = Canvas(spec, layout.patch), layout
        widths = self.canvas.widths(layout.widths, width)
        if layout.deviation_channels and widths[0] % layout.deviation_channels:
            raise ZooError(f"deviation_channels must divide the coarsest width, {widths[0]}. Try 1.")
        reading = range(len(widths)) if layout.paths == "skip" else [len(widths) - 1]
        channels, kernel = self.canvas.square_channels, self.canvas.square_kernel
        self.from_picture = nn.ModuleDict(
            {str(k): LeakyConvolution(channels, widths[k], kernel, layout.clamp if k else None) for k in reading}
        )
        self.blocks = nn.ModuleDict({str(k): Block(widths[k], widths[k - 1], layout) for k in range(1, len(widths))})
        self.last = LeakyConvolution(widths[0] + layout.deviation_channels, widths[0], 3, layout.clamp)
        self.hidden = Dense(widths[0] * math.prod(self.canvas.grid), widths[0], leaky=True)
        self.of_label = Mapping(spec, 0, layout.projection_dim or widths[0], layout) if spec.labelled else None
        self.judge = Dense(widths[0], 1 if self.of_label is None else self.of_label.outputs)

    def input_blocks(self) -> list[list[nn.Module]]:
        return [
            [*([self.from_picture[level]] if level in self.from_picture else []), block]
            for level, block in reversed(list(self.blocks.items()))
        ]

    def _read(self, level: int, pictures: Tensor) -> Tensor:
        return self.from_picture[str(level)](self.canvas.packed(pictures))

    def forward(self, pictures: Tensor, labels: Tensor | None = None) -> Tensor:
        pictures = self.canvas.padded(pictures).contiguous(memory_format=torch.channels_last)
        x = self._read(len(self.blocks), pictures).contiguous(memory_format=torch.channels_last)
        for level in range(len(self.blocks), 0, -1):
            x = self.blocks[str(level)](x)
            if str(level - 1) in self.from_picture:
                pictures = halved(pictures)
                x = x + self._read(level - 1, pictures)
        if self.layout.deviation_channels:
            x = with_deviation(x, self.layout.deviation_group, self.layout.deviation_channels)
        x = self.judge(self.hidden(self.last(x).flatten(1)))
        return x.squeeze(1) if self.of_label is None else (x * self.of_label(None, labels)).sum(1) / x.shape[1] ** 0.5
