"""A row of pictures for a leaderboard, as a PNG in base64."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.models.records import SAMPLES, read_config
from zoo.pictures.decoding import as_image
from zoo.pictures.saving import GRID_GAP, grid

STRIP_PICTURES, LARGEST_STRIP = 8, (1024, 64)


def strip_of_pictures(images: np.ndarray) -> str:
    return _encoded(as_image(grid(shown := images[:STRIP_PICTURES], len(shown))))


def strip_of_card(folder: Path) -> str:
    spec = read_config(folder).pictures
    with Image.open(folder / SAMPLES) as sheet:
        width = min(sheet.width, STRIP_PICTURES * (spec.width + GRID_GAP) - GRID_GAP)
        return _encoded(sheet.crop((0, 0, width, spec.height)))


def _encoded(strip: Image.Image) -> str:
    strip.thumbnail(LARGEST_STRIP)
    strip.save(content := io.BytesIO(), "PNG")
    return base64.b64encode(content.getvalue()).decode()
