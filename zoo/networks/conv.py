"""Small convolutional networks in which nothing wide runs at full resolution."""

import math
from collections import OrderedDict
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import pad

from zoo.networks.generator import LatentGenerator
from zoo.networks.labels import LabelEncoder, Labels
from zoo.spec import Spec
from zoo.validation import Fields

MAX_WIDTH = 512
LONGEST_GRID_SIDE = 12
LEAK = 0.2


def _halvings(spec: Spec) -> int:
    """How many times the generator doubles its first grid: twice for 28 or 32 pixels, three times for 64."""
    return max(2, math.ceil(math.log2(max(spec.size) / LONGEST_GRID_SIDE)))


def _channels(width: int, level: int) -> int:
    """Channels at 1 / 2**level of the full size."""
    return width * min(2 ** (level - 1), 4)


def normed(layer: nn.Module, channels: int) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


def _leaky(layer: nn.Module) -> nn.Sequential:
    return nn.Sequential(layer, nn.LeakyReLU(LEAK, inplace=True))


def zeroed(layer: Any) -> Any:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


@torch.no_grad()
def start_smooth(layer: nn.ConvTranspose2d, gain: float = 1) -> None:
    """Make a new 4x4 doubling a random mix of bilinear enlargements, which draws no checkerboard."""
    taps = torch.tensor([1.0, 3, 3, 1])
    kernels = layer.weight[..., :1, :1] * torch.outer(taps, taps)
    layer.weight.copy_(gain * layer.weight.norm() / kernels.norm() * kernels)


def padded_to_multiple(x: Tensor, factor: int) -> Tensor:
    rows, columns = -x.shape[2] % factor, -x.shape[3] % factor
    return pad(x, (0, columns, 0, rows)) if rows or columns else x


def lay_out_channels_last(network: nn.Module) -> None:
    network.to(memory_format=torch.channels_last)


class ConvGenerator(LatentGenerator):
    """z, and the encoded label if there is one, to a coarse grid that is doubled up to the picture's size."""

    architecture = "conv"

    class Arguments(Fields):
        z_dim: int = Field(64, ge=1, le=1024)
        width: int = Field(32, ge=1, le=MAX_WIDTH)
        label_dim: int = Field(32, ge=1, le=1024)

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        self.z_dim, width, top = self.arguments.z_dim, self.arguments.width, _halvings(spec)
        label_dim = self.arguments.label_dim if spec.labelled else 0
        wide = _channels(width, top)
        self.grid = (math.ceil(spec.height / 2**top), math.ceil(spec.width / 2**top), wide)

        self.encode_label = LabelEncoder(spec, label_dim) if spec.labelled else None
        self.to_grid = nn.Linear(self.z_dim + label_dim, math.prod(self.grid))
        # Layers are named by level, so that fine-tuning at another size finds those that still fit.
        layers = OrderedDict(
            norm=normed(nn.Identity(), wide), mix=normed(nn.Conv2d(wide, wide, 3, 1, 1, bias=False), wide)
        )
        for level in range(top - 1, 0, -1):
            coarse, fine = _channels(width, level + 1), _channels(width, level)
            layers[f"up{level}"] = normed(nn.ConvTranspose2d(coarse, fine, 4, 2, 1, bias=False), fine)
        self.body = nn.Sequential(OrderedDict[str, nn.Module](layers))
        self.to_picture = nn.Sequential(nn.Conv2d(width, 4 * spec.channels, 3, 1, 1), nn.PixelShuffle(2))
        lay_out_channels_last(self)

    def forward(self, z: Tensor, labels: Labels | None = None) -> Tensor:
        return self.logits(z, labels).tanh()

    def logits(self, z: Tensor, labels: Labels | None = None) -> Tensor:
        """The picture before it is squeezed into [-1, 1]."""
        checked = self.checked_labels(z, labels)
        if self.encode_label is not None:
            # At the scale of z, the code would drown it, and each class would collapse to one picture.
            z = torch.cat([z, self.encode_label(checked) / self.arguments.label_dim**0.5], 1)
        grid = self.to_grid(z).view(-1, *self.grid).permute(0, 3, 1, 2)
        return self.to_picture(self.body(grid))[..., : self.spec.height, : self.spec.width]


class ConvEncoder(nn.Module):
    """Pictures to `features` numbers, by strided convolutions with no normalisation."""

    def __init__(self, spec: Spec, width: int) -> None:
        super().__init__()
        top = _halvings(spec) + 1
        self.layers = nn.Sequential()
        channels, sides = spec.channels, [spec.height, spec.width]
        for level in range(1, top + 1):
            kernel = 4 if level < top and min(sides) > 1 else 3
            # Striding over a single column changes nothing, but oneDNN's bf16 gradient for it is garbage.
            stride = (2, min(2, sides[1]))
            convolution = nn.Conv2d(channels, _channels(width, level), kernel, stride, 1)
            self.layers.add_module(f"down{level}", _leaky(convolution))
            channels, sides = _channels(width, level), [(side + 2 - kernel) // 2 + 1 for side in sides]
        self.features = channels * math.prod(sides)
        lay_out_channels_last(self)

    def input_blocks(self) -> list[list[nn.Module]]:
        return [[layer] for layer in self.layers]

    def forward(self, pictures: Tensor) -> Tensor:
        return self.layers(pictures).permute(0, 2, 3, 1).flatten(1)


class ConvDiscriminator(nn.Module):
    """Pictures to one logit each. Labels, if there are any, enter by projection: D(x, y) = ψ(φ(x)) + yᵀVφ(x)."""

    def __init__(self, spec: Spec, width: int) -> None:
        super().__init__()
        self.encode = ConvEncoder(spec, width)
        self.judge = nn.Linear(self.encode.features, 1)
        self.encode_label = LabelEncoder(spec, self.encode.features) if spec.labelled else None
        if self.encode_label is not None:
            nn.init.xavier_uniform_(self.encode_label.weight)

    def forward(self, pictures: Tensor, labels: Tensor | None = None) -> Tensor:
        features = self.encode(pictures)
        logits = self.judge(features).squeeze(1)
        return logits if self.encode_label is None else logits + (self.encode_label(labels) * features).sum(1)
