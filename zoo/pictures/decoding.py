"""One picture file to upright pixels of the wanted size."""

import itertools
import math
import statistics
import struct
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence

from zoo.pictures.formats import opened
from zoo.spec import Size

ANIMATION_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
MOST_REPEATS = 4
MAX_FILE_FRAMES, MAX_ANIMATION_BYTES = 10_000, 1 << 30
SIDEWAYS_ORIENTATIONS = {5, 6, 7, 8}
TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B" if np.little_endian else "16L"}


class Tones(NamedTuple):
    """A picture of more than 8 bits. What counts as white depends on the whole set."""

    colours: np.ndarray  # float32, (H, W, 1 or 3)
    alpha: np.ndarray  # uint8, (H, W, 1)
    peak: float  # the brightest value in the file
    fractional: bool  # the file holds floats

    def pixels(self, white: float) -> np.ndarray:
        levels = np.rint(self.colours * (255 / white)).clip(0, 255).astype(np.uint8)
        return np.concatenate([np.broadcast_to(levels, (*levels.shape[:2], 3)), self.alpha], 2)


def as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def opaque(pixels: np.ndarray) -> np.ndarray:
    """Pixels with an alpha channel, laid on white. Others stay as they are."""
    if pixels.shape[-1] not in (2, 4):
        return pixels
    return np.rint(255 - (255 - pixels[..., :-1]) * (pixels[..., -1:] / 255)).astype(np.uint8)


def fitted(image: Image.Image, size: Size) -> Image.Image:
    """Scale to cover `size`, then crop at the centre."""
    return image if image.size == size else ImageOps.fit(image, size, Image.Resampling.LANCZOS)


def upright_size(file: IO[bytes], name: str) -> Size:
    image = opened(file, name)
    turned_by_pillow = image.format == "TIFF"
    sideways = not turned_by_pillow and _orientation(image) in SIDEWAYS_ORIENTATIONS
    return Size(*(image.size[::-1] if sideways else image.size))


def decode(file: IO[bytes], name: str, size: Size, keep_alpha: bool) -> np.ndarray | Tones:
    """uint8 (H, W, C) pixels, which are RGBA with `keep_alpha` and else RGB; or the tones of a deeper picture."""
    image = opened(file, name)
    packing = _packing(image)
    image.draft(None, (4 * max(size),) * 2)  # JPEG decodes far faster at a fraction of its size
    image = _upright(image)
    if image.mode == "F" or image.mode.startswith("I"):
        return _tones(np.asarray(image)[..., None], None, image, size)
    if packing.startswith("RGB") and packing[-3:] in OTHER_BYTE:
        # Of 16-bit colour Pillow keeps the high byte. Told the opposite byte order, it keeps the low one.
        low = _unpacked_as(packing[:-3] + OTHER_BYTE[packing[-3:]], file, name)
        values = np.asarray(image).astype(np.uint16) << 8 | low
        return _tones(values[..., :3], np.asarray(image.getchannel("A")) if "A" in image.mode else None, image, size)
    if packing == "LA;16B":
        values = _unpacked_as("RGBA", file, name).view(">u2")
        return _tones(values[..., :1], np.asarray(image.getchannel("A")), image, size)
    if packing in ("L;2", "L;4") and (key := image.info.get("transparency")):
        top = 2 ** int(packing[-1]) - 1  # Pillow stretches such pixels to 8 bits, but not their transparent value
        image.info["transparency"] = key * 255 // top if key <= top else key
    return _plain_pixels(image, size, keep_alpha)


def decode_frames(file: IO[bytes], name: str, size: Size, keep_alpha: bool) -> np.ndarray | Tones:
    """Like `decode`, but (T, H, W, C) for an animation.

    Encoders store equal frames as one that lasts longer, so a frame is repeated by its duration over the usual one.
    A long pause is not motion, and counts once.
    """
    image = opened(file, name)
    if image.format not in ANIMATION_FORMATS or not getattr(image, "is_animated", False):
        return decode(file, name, size, keep_alpha)
    most = min(MAX_FILE_FRAMES, MAX_ANIMATION_BYTES // (4 * size.width * size.height))
    too_long = ValueError(f"it has more than the limit of {most:,} frames at this size")
    if image.n_frames > most:  # type: ignore[attr-defined]
        raise too_long
    frames, durations = [], []
    posters = int(bool(image.info.get("default_image")))  # what a PNG shows where it cannot move
    for frame in itertools.islice(ImageSequence.Iterator(image), posters, None):
        frames.append(_plain_pixels(frame, size, keep_alpha))
        durations.append(frame.info.get("duration") or 0)
    usual = min(statistics.multimode(durations)) or math.inf
    repeats = [times if 1 < (times := round(duration / usual)) <= MOST_REPEATS else 1 for duration in durations]
    if sum(repeats) > most:
        raise too_long
    return np.stack(frames).repeat(repeats, 0)


def _plain_pixels(image: Image.Image, size: Size, keep_alpha: bool) -> np.ndarray:
    if keep_alpha:
        return np.asarray(fitted(image.convert("RGBA"), size))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(fitted(image if image.mode == "L" else image.convert("RGB"), size).convert("RGB"))


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except SyntaxError, struct.error, ValueError:  # viewers show a picture with broken EXIF as it is stored
        return None


def _upright(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also writes every tag again, and fails on an odd one."""
    image.load()
    turn = TURNS.get(_orientation(image))
    return image if turn is None else image.transpose(turn)


def _packing(image: Image.Image) -> str:
    """Pillow's raw mode, such as "RGB;16B", for the formats in which it matters."""
    tiles = getattr(image, "tile", None) if image.format in ("PNG", "TIFF") else None
    return "" if not tiles else tiles[0].args if isinstance(tiles[0].args, str) else tiles[0].args[0]


def _unpacked_as(packing: str, file: IO[bytes], name: str) -> np.ndarray:
    image = opened(file, name)
    image.tile = [  # type: ignore[attr-defined]
        tile._replace(args=packing if isinstance(tile.args, str) else (packing, *tile.args[1:]))
        for tile in image.tile  # type: ignore[attr-defined]
    ]
    return np.asarray(_upright(image))


def _tones(values: np.ndarray, alpha: np.ndarray | None, image: Image.Image, size: Size) -> Tones:
    fractional = image.mode == "F"
    if fractional and not (np.isfinite(values).all() and values.min() >= -0.01 * values.max()):
        raise ValueError("its floating-point pixels are negative or not finite, so black would be a guess")
    if alpha is None:
        key = image.info.get("transparency")
        alpha = np.full(values.shape[:2], 255, np.uint8) if key is None else (values != key).any(2) * np.uint8(255)
    # Scaled with alpha as their weight, hidden colours do not bleed into the edges.
    planes = (plane * (alpha / np.float32(255)) for plane in (*np.moveaxis(values, 2, 0), np.float32(1)))
    scaled = np.stack([np.asarray(fitted(Image.fromarray(plane.astype(np.float32)), size)) for plane in planes], 2)
    colours, cover = scaled[..., :-1], scaled[..., -1:]
    levels = np.rint(255 * cover.clip(0, 1)).astype(np.uint8)
    return Tones(colours / cover.clip(1e-3), levels, float(values.max()), fractional)
