"""Pictures of any size, for networks that double a small grid again and again."""

import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field
from torch import Tensor
from torch.nn.functional import pad, pixel_shuffle, pixel_unshuffle

from zoo.spec import Spec
from zoo.validation import listed

LONGEST_GRID_SIDE = 4
MAX_CHANNELS, MAX_LEVELS = 4096, 64
REFERENCE_SIDE, WIDEST_RATIO, FEWEST_CHANNELS = 32, 4, 16

Channels = Annotated[int, Field(ge=1, le=MAX_CHANNELS)]
Patch = Annotated[int, Field(ge=1, le=4)]  # above 1, the finest level works on squares of so many pixels
PerLevel = Annotated[tuple[Channels, ...], BeforeValidator(listed), Field(min_length=1, max_length=MAX_LEVELS)]


def channels_at(side: float, width: int) -> int:
    """`width` at 32 pixels; more where the picture is smaller, and fewer where it is larger."""
    return max(round(width * min(REFERENCE_SIDE / side, WIDEST_RATIO)), min(width, FEWEST_CHANNELS))


class Canvas:
    """The smallest doubled grid that covers the picture. Level 0 is the grid, of at most 4x4.

    A place of the finest level stands for a square of `patch` pixels.
    """

    def __init__(self, spec: Spec, patch: int = 1) -> None:
        self.levels = 1 + max(1, math.ceil(math.log2(max(spec.size) / patch / LONGEST_GRID_SIDE)))
        self.patch, self.square_channels = patch, spec.channels * patch**2
        self.square_kernel = 1 if patch == 1 else 3  # for a layer that should see a square's neighbours too
        scale = 2 ** (self.levels - 1) * patch
        self.grid = (math.ceil(spec.height / scale), math.ceil(spec.width / scale))
        spare_rows, spare_columns = self.grid[0] * scale - spec.height, self.grid[1] * scale - spec.width
        self._border = [side for spare in (spare_columns, spare_rows) for side in (spare // 2, spare - spare // 2)]

    def size(self, level: int) -> tuple[int, int]:
        return self.grid[0] << level, self.grid[1] << level

    def per_level(self, values: Sequence[int]) -> list[int]:
        """The last value serves for any further levels."""
        return [values[min(level, len(values) - 1)] for level in range(self.levels)]

    def widths(self, given: Sequence[int] | None, width: int) -> list[int]:
        return self.per_level(given or [channels_at(LONGEST_GRID_SIDE << k, width) for k in range(self.levels)])

    def packed(self, pictures: Tensor) -> Tensor:
        """Each square of pixels as the channels of one place."""
        return pictures if self.patch == 1 else pixel_unshuffle(pictures, self.patch)

    def unpacked(self, squares: Tensor) -> Tensor:
        return squares if self.patch == 1 else pixel_shuffle(squares, self.patch)

    def padded(self, pictures: Tensor) -> Tensor:
        return pad(pictures, self._border) if any(self._border) else pictures

    def cropped(self, pictures: Tensor) -> Tensor:
        return pad(pictures, [-side for side in self._border]) if any(self._border) else pictures
