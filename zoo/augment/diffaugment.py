"""DiffAugment (Zhao et al. 2020, arXiv:2006.10738): colour, translation and cutout, on every picture."""

import torch
from torch import Tensor, nn

from zoo.augment.colour import recoloured, split_colours

LONGEST_SHIFT, CUTOUT_SIDE = 1 / 8, 1 / 2  # as shares of a side


class DiffAugment(nn.Module):
    def __init__(self, channels: int, cutout: bool = True) -> None:
        super().__init__()
        self.channels, self.cutout = channels, cutout

    def forward(self, pictures: Tensor) -> Tensor:
        count, _, height, width = pictures.shape
        brightness, saturation, contrast, *places = torch.rand(count, 7, device=pictures.device).unbind(1)
        colours, contrast = split_colours(pictures.contiguous(), self.channels), contrast + 0.5
        offset = brightness - 0.5 + (1 - contrast) * colours.mean((1, 2, 3, 4))
        pictures = recoloured(colours, contrast, 2 * saturation * contrast, offset)

        columns, seen_columns, cut_columns = _along(width, *places[:2])
        rows, seen_rows, cut_rows = _along(height, *places[2:])
        sources = (rows[:, :, None] * width + columns[:, None]).view(count, 1, -1)
        moved = pictures.flatten(2).gather(2, sources.expand(-1, pictures.shape[1], -1)).view(pictures.shape)
        kept = seen_rows[:, :, None] & seen_columns[:, None]
        if self.cutout:
            kept &= ~(cut_rows[:, :, None] & cut_columns[:, None])
        return moved * kept[:, None]


def _along(side: int, shift: Tensor, cut: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For one axis: where a shift by whole pixels reads each place from, those that it fills, and those cut out."""
    reach, places = round(side * LONGEST_SHIFT), torch.arange(side, device=shift.device)
    pixels = (shift * (2 * reach + 1)).floor() - reach
    sources = places + pixels[:, None]
    cut_out = (places + 0.5 - side * cut[:, None]).abs() < side * CUTOUT_SIDE / 2
    return sources.clamp(0, side - 1).long(), (sources >= 0) & (sources < side), cut_out
