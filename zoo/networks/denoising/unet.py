"""A small U-Net. Levels count from the finest, so that all of them fit pictures of a larger size."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_shuffle, silu

from zoo.networks.conv import lay_out_channels_last, padded_to_multiple, zeroed

LONGEST_GRID_SIDE = 4
WIDEST_RATIO = 2
GROUPS = 4


class Residual(nn.Module):
    """The condition, if there is one, sets a gain and an offset for each channel."""

    def __init__(self, channels: int, condition_size: int = 0) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(math.gcd(GROUPS, max(1, channels // 2), channels), channels)
        self.first = nn.Conv2d(channels, channels, 3, 1, 1, bias=not condition_size)
        self.style = nn.Linear(condition_size, 2 * channels) if condition_size else None
        self.second = zeroed(nn.Conv2d(channels, channels, 3, 1, 1))

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        hidden = self.first(silu(self.norm(x)))
        if self.style is not None:
            gain, offset = self.style(condition)[..., None, None].chunk(2, 1)
            hidden = torch.addcmul(offset, hidden, 1 + gain)
        return x + self.second(silu(hidden))


def shuffled(x: Tensor, factor: int, size: torch.Size) -> Tensor:
    """Channels into space, cut to `size`."""
    return pixel_shuffle(x, factor)[..., : size[0], : size[1]]


class UNet(nn.Module):
    """It starts from squares of `patch` pixels, so that nothing wide runs at full resolution."""

    def __init__(self, shape: tuple[int, ...], width: int, blocks: int, patch: int, condition_size: int) -> None:
        super().__init__()
        halvings = max(1, math.ceil(math.log2(max(shape[1:]) / patch / LONGEST_GRID_SIDE)))
        widths = [width, *[WIDEST_RATIO * width] * halvings]

        def stack(channels: int) -> nn.ModuleList:
            return nn.ModuleList(Residual(channels, condition_size) for _ in range(blocks))

        self.patch = patch
        self.from_picture = nn.Conv2d(shape[0], width, patch + 2, patch, 1)
        self.descent, self.ascent = (nn.ModuleList(map(stack, widths[:-1])) for _ in range(2))
        self.halvings = nn.ModuleList(nn.Conv2d(widths[k], widths[k + 1], 2, 2) for k in range(halvings))
        self.middle = stack(widths[-1])
        self.doublings = nn.ModuleList(nn.Conv2d(widths[k + 1], 4 * widths[k], 1) for k in range(halvings))
        self.to_picture = nn.Conv2d(width, shape[0] * patch**2, 3, 1, 1)
        lay_out_channels_last(self)

    def forward(self, pictures: Tensor, condition: Tensor) -> Tensor:
        def through(stack: nn.Module, x: Tensor) -> Tensor:
            for block in stack.children():
                x = block(x, condition)
            return x

        x = self.from_picture(padded_to_multiple(pictures, self.patch))
        skipped = []
        for stack, halving in zip(self.descent, self.halvings, strict=True):
            skipped.append(through(stack, x))
            x = halving(padded_to_multiple(skipped[-1], 2))
        x = through(self.middle, x)
        for level, skip in reversed(list(enumerate(skipped))):
            x = through(self.ascent[level], skip + shuffled(self.doublings[level](x), 2, skip.shape[2:]))
        return shuffled(self.to_picture(x), self.patch, pictures.shape[2:])
