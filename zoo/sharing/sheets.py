"""The pictures on a model's card."""

from pathlib import Path

import numpy as np
import torch

from zoo.models.records import ANIMATION, ILLUSTRATION, SAMPLES
from zoo.networks.generator import Generator
from zoo.pictures.saving import grid, save_grid, save_picture
from zoo.pictures.tensors import rows_to_pixels, to_pixels

SHEET_COLUMNS, SHEET_WIDTH = 20, 1280


def _columns(generator: Generator) -> int:
    return min(SHEET_COLUMNS, max(2, SHEET_WIDTH // generator.spec.width))


def sample_sheet(generator: Generator) -> np.ndarray:
    """The first samples of seed 0, with the classes taking turns."""
    columns = _columns(generator)
    count = max(1, columns // 3) * (1 if generator.spec.frames else columns)
    labels = np.arange(count) % len(generator.classes) if generator.classes else None
    return grid(to_pixels(generator.sample(count, seed=0, labels=labels)), columns)


def write_pictures(generator: Generator, folder: Path) -> str | None:
    """Write the pictures of a card, and return the caption of the illustration, if there is one."""
    save_picture(sample_sheet(generator), folder / SAMPLES)
    if generator.spec.frames:
        columns = _columns(generator)
        save_grid(to_pixels(generator.sample(columns * max(1, columns // 6))), str(folder / ANIMATION), columns)
    with torch.no_grad():
        illustration = generator.illustration()
    if illustration is None:
        return None
    save_picture(grid(rows_to_pixels(illustration.rows), len(illustration.rows[0])), folder / ILLUSTRATION)
    return illustration.caption
