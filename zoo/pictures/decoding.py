"""One picture file to upright pixels of the wanted size."""

import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from zoo.spec import Size

SIDEWAYS_ORIENTATIONS = {5, 6, 7, 8}
# Pillow's plugins report damage with many kinds of exception.
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def opaque(pixels: np.ndarray) -> np.ndarray:
    """What a model with an alpha channel draws, laid on white. Other pixels stay as they are."""
    if pixels.shape[-1] not in (2, 4):
        return pixels
    return np.rint(255 - (255 - pixels[..., :-1]) * (pixels[..., -1:] / 255)).astype(np.uint8)


def fitted(image: Image.Image, size: Size) -> Image.Image:
    """Scale to cover `size`, then crop at the centre."""
    return image if image.size == size else ImageOps.fit(image, size, Image.Resampling.LANCZOS)


def upright_size(path: Path) -> Size:
    with Image.open(path) as image:
        turned_by_pillow = image.format == "TIFF"
        sideways = not turned_by_pillow and image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS_ORIENTATIONS
        return Size(*(image.size[::-1] if sideways else image.size))


def decode(path: Path, size: Size) -> np.ndarray:
    """(H, W, C) pixels: uint8, with one channel if they are gray; or float32 tones for gray of more than 8 bits."""
    with Image.open(path) as opened:
        opened.draft(None, (4 * max(size),) * 2)  # JPEG decodes far faster at a fraction of its size
        image = ImageOps.exif_transpose(opened)
    if image.mode == "F":
        raise ValueError("floating-point pixels have no fixed white")
    if image.mode.startswith("I"):
        tones = np.asarray(image, np.float32)
        scaled = np.asarray(fitted(Image.fromarray(tones), size))
        return scaled.clip(0, max(tones.max(), 0))[..., None]
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    pixels = np.atleast_3d(np.asarray(fitted(image if image.mode == "L" else image.convert("RGB"), size)))
    return pixels[..., :1].copy() if (pixels == pixels[..., :1]).all() else pixels
