"""Which files are pictures, and opening them within limits."""

import functools
import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from PIL import Image, UnidentifiedImageError

MAX_PIXELS = 210_000_000  # phones take 200 million
SIGNATURE_BYTES = 16
RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"}
# Pictures that Pillow may be unable to open, which are reported rather than passed over in silence.
REMEDIES = {
    **dict.fromkeys([".heic", ".heif", ".hif"], "HEIC needs a decoder: pip install pillow-heif"),
    **dict.fromkeys([".jxl", ".svg"], "Pillow cannot open this format; export it as PNG"),
    **dict.fromkeys(RAW_SUFFIXES, "of a camera's raw file Pillow reads only the thumbnail; export it as JPEG"),
}


@functools.cache
def _readable_suffixes() -> set[str]:
    if importlib.util.find_spec("pillow_heif"):
        import pillow_heif

        pillow_heif.register_heif_opener()
    return {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}


def has_picture_suffix(name: str) -> bool:
    suffix = PurePosixPath(name).suffix.lower()
    return suffix in _readable_suffixes() or suffix in REMEDIES


def has_picture_signature(start: bytes) -> bool:
    _readable_suffixes()
    return len(start) == SIGNATURE_BYTES and any(accepts and accepts(start) for _, accepts in Image.OPEN.values())


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    """Pillow warns from its limit on, and refuses twice as many pixels. Both are process-wide."""
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


def opened(file: IO[bytes], name: str) -> Image.Image:
    """The header alone is read. The content tells the format, whatever the name says."""
    suffix, known = PurePosixPath(name).suffix.lower(), _readable_suffixes()
    if suffix in RAW_SUFFIXES:
        raise ValueError(REMEDIES[suffix])
    try:
        return Image.open(file)
    except Image.DecompressionBombError:
        raise ValueError(f"it has more than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        damaged = "it is empty, damaged or not a picture"
        raise ValueError(damaged if suffix in known else REMEDIES.get(suffix, damaged)) from None
