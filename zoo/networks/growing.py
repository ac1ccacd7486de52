"""Networks whose levels count from the coarsest, so that one trained at 32 pixels goes on at 64 with all it knows."""

import math
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, leaky_relu, pixel_shuffle

from zoo.networks.conv import LEAK, MAX_WIDTH, lay_out_channels_last, padded_to_multiple, start_smooth, zeroed
from zoo.networks.generator import LatentGenerator
from zoo.networks.labels import LabelEncoder, Labels
from zoo.spec import Spec
from zoo.validation import Fields

LONGEST_GRID_SIDE = 4
WIDTH_RATIOS = (6, 4, 2, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 8)  # by level: at 4, 8, ..., 512 pixels
FEWEST_CHANNELS = 8
FIRST_PICTURE_LEVEL = 2  # from here on, each level draws or reads a picture of twice its size
LAST_DEEP_LEVEL = 2  # finer ones cost more, and get half the residual blocks
MOST_BLOCKS = 8


def level_sizes(spec: Spec) -> list[tuple[int, int]]:
    """Height and width by level. The finest has half the picture's size: nothing wide runs at the whole."""
    halvings = max(1, math.ceil(math.log2(max(spec.size) / LONGEST_GRID_SIDE)))
    return [(math.ceil(spec.height / 2**k), math.ceil(spec.width / 2**k)) for k in range(halvings, 0, -1)]


def _widths(width: int, levels: int) -> list[int]:
    return [max(round(width * ratio), min(width, FEWEST_CHANNELS)) for ratio in WIDTH_RATIOS[:levels]]


def _picture_levels(levels: int) -> range:
    return range(min(FIRST_PICTURE_LEVEL, levels - 1), levels)


class Styled(nn.Module):
    """z sets the gain and the offset of each channel (self-modulation: Chen et al. 2019, arXiv:1810.01365)."""

    def add_styles(self, channels: int, z_dim: int, bounded: bool) -> None:
        self.norm, self.style, self.bounded = nn.BatchNorm2d(channels), zeroed(nn.Linear(z_dim, 2 * channels)), bounded

    def styled(self, x: Tensor, z: Tensor) -> Tensor:
        # Unbounded gains multiply from level to level, and some samples then burst into noise.
        style = (self.style(z) / 2).tanh() if self.bounded else self.style(z)
        gain, offset = style[..., None, None].chunk(2, 1)
        return torch.addcmul(offset, self.norm(x), 1 + gain).relu_()


class Residual(Styled):
    def __init__(self, channels: int, hidden: int, z_dim: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, hidden, 3, 1, 1, bias=False)
        self.add_styles(hidden, z_dim, bounded=True)
        self.second = zeroed(nn.Conv2d(hidden, channels, 3, 1, 1))

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        return x + self.second(self.styled(self.first(x), z))


class Doubling(Styled):
    def __init__(self, inputs: int, outputs: int, level: int, size: tuple[int, int], arguments: Any) -> None:
        super().__init__()
        self.up, self.size = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False), size
        self.add_styles(outputs, arguments.z_dim, arguments.smooth)
        if arguments.smooth:
            start_smooth(self.up, gain=3)
        count = arguments.blocks if level <= LAST_DEEP_LEVEL else arguments.blocks // 2
        hidden = min(outputs, 2 * arguments.width)
        self.blocks = nn.ModuleList(Residual(outputs, hidden, arguments.z_dim) for _ in range(count))

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        x = self.up(x)[..., : self.size[0], : self.size[1]].contiguous(memory_format=torch.channels_last)
        x = self.styled(x, z)
        for block in self.blocks:
            x = block(x, z)
        return x


class GrowingGenerator(LatentGenerator):
    """Each fine level adds to the enlarged picture of the one before, and adds nothing at first."""

    architecture = "growing"

    class Arguments(Fields):
        z_dim: int = Field(64, ge=1, le=1024)
        width: int = Field(32, ge=1, le=MAX_WIDTH)
        smooth: bool = False
        blocks: int = Field(0, ge=0, le=MOST_BLOCKS)

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        self.z_dim, sizes = self.arguments.z_dim, level_sizes(spec)
        widths = _widths(self.arguments.width, len(sizes))
        self.grid = (*sizes[0], widths[0])
        self.encode_label = LabelEncoder(spec, self.z_dim) if spec.labelled else None
        self.to_grid = nn.Linear(self.z_dim, math.prod(self.grid))
        self.norm = nn.BatchNorm2d(widths[0])
        self.doublings = nn.ModuleList(
            Doubling(widths[k - 1], widths[k], k, sizes[k], self.arguments) for k in range(1, len(sizes))
        )
        self.to_picture = nn.ModuleDict(
            {str(k): nn.Conv2d(widths[k], 4 * spec.channels, 3, 1, 1) for k in _picture_levels(len(sizes))}
        )
        for finer in list(self.to_picture.values())[1:]:
            zeroed(finer)
        lay_out_channels_last(self)

    def forward(self, z: Tensor, labels: Labels | None = None) -> Tensor:
        checked = self.checked_labels(z, labels)
        if self.encode_label is not None:
            z = z + self.encode_label(checked) / 2  # any larger, and the label would drown z
        x = self.norm(self.to_grid(z).view(-1, *self.grid).permute(0, 3, 1, 2)).relu()
        picture = None
        for level in range(len(self.doublings) + 1):
            x = self.doublings[level - 1](x, z) if level else x
            if str(level) in self.to_picture:
                detail = pixel_shuffle(self.to_picture[str(level)](x), 2)
                if picture is not None:
                    coarse = picture[..., : x.shape[2], : x.shape[3]]
                    detail = detail + interpolate(coarse, scale_factor=2, mode="bilinear")
                picture = detail
        assert picture is not None
        return picture[..., : self.spec.height, : self.spec.width].tanh()


class GrowingDiscriminator(nn.Module):
    """The generator's mirror image. Labels enter by projection, and a batch's variety by its deviation."""

    def __init__(self, spec: Spec, width: int, deviation: bool) -> None:
        super().__init__()
        sizes = level_sizes(spec)
        widths = _widths(width, len(sizes))
        self.from_picture = nn.ModuleDict(
            {str(k): nn.Conv2d(spec.channels, widths[k], 4, 2, 1) for k in _picture_levels(len(sizes))}
        )
        self.halvings = nn.ModuleList(nn.Conv2d(widths[k + 1], widths[k], 4, 2, 1) for k in range(len(sizes) - 1))
        features = widths[0] * math.prod(sizes[0])
        self.judge = nn.Linear(features, 1)
        self.of_deviation = nn.Linear(widths[0], 1, bias=False) if deviation else None
        self.encode_label = LabelEncoder(spec, features) if spec.labelled else None
        if self.encode_label is not None:
            nn.init.normal_(self.encode_label.weight, std=features**-0.5 / 4)
        lay_out_channels_last(self)

    def input_blocks(self) -> list[list[nn.Module]]:
        return [
            [*([self.from_picture[str(k)]] if str(k) in self.from_picture else []), *self.halvings[k : k + 1]]
            for k in range(len(self.halvings), -1, -1)
        ]

    def forward(self, pictures: Tensor, labels: Tensor | None = None) -> Tensor:
        pictures = padded_to_multiple(pictures, 2).contiguous(memory_format=torch.channels_last)
        x = leaky_relu(self.from_picture[str(len(self.halvings))](pictures), LEAK)
        for level in range(len(self.halvings) - 1, -1, -1):
            x = self.halvings[level](padded_to_multiple(x, 2))
            if str(level) in self.from_picture:
                pictures = padded_to_multiple(avg_pool2d(pictures, 2), 2)
                x = x + self.from_picture[str(level)](pictures)
            x = leaky_relu(x, LEAK)
        features = x.permute(0, 2, 3, 1).flatten(1)
        logits = self.judge(features).squeeze(1)
        if self.of_deviation is not None:
            logits = logits + self.of_deviation((x.float().var(0, correction=0) + 1e-8).sqrt().mean((1, 2)))
        return logits if self.encode_label is None else logits + (self.encode_label(labels) * features).sum(1)
