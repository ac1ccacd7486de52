"""What users hand to a measurement, as a generator or as pictures."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.errors import ZooError, unknown
from zoo.evaluation.protocol import check_count
from zoo.models import catalogue
from zoo.models.loading import load
from zoo.networks.generator import Generator
from zoo.pictures.builtin import DATA_SETS
from zoo.pictures.clips import Frames, recut
from zoo.pictures.collection import Pictures, from_arrays, stills
from zoo.pictures.sources import Source, resized
from zoo.pictures.tensors import to_pixels
from zoo.spec import Size, Spec
from zoo.storage import StrPath

PicturesLike = StrPath | np.ndarray | torch.Tensor
Opened = Source | np.ndarray | torch.Tensor


def as_pictures(images: np.ndarray | torch.Tensor, clips: bool = False) -> Pictures:
    if images.ndim == 5 and not clips:
        raise ZooError("These are clips, not pictures. Score them with `zoo.evaluate`.")
    if isinstance(images, torch.Tensor):
        if images.ndim not in (4, 5) or images.shape[-3] not in (1, 3) or not len(images):
            raise ZooError(f"A tensor of pictures must be (N, C, H, W) with C = 1 or 3, not {tuple(images.shape)}.")
        if images.dtype == torch.uint8:
            return Pictures(images.movedim(-3, -1).cpu().numpy())
        if images.min() >= 0:
            raise ZooError(
                "These float pictures have no negative value, so they seem to span [0, 1] or [0, 255]. "
                "Give them within [-1, 1], or as uint8."
            )
        images = to_pixels(images)
    return from_arrays(images, None, "the given array")


def opened(data: PicturesLike | Opened) -> Opened:
    """A source keeps the arrays that it has read, so asking it twice costs nothing."""
    return Source.parse(data) if isinstance(data, str | os.PathLike) else data


def frames_of(data: Opened) -> Frames:
    """What files are read as, to be compared with this data."""
    return "auto" if (data.holds_clips if isinstance(data, Source) else data.ndim == 5) else None


def read_pictures(data: PicturesLike | Opened, size: Size | None, frames: Frames = None) -> Pictures:
    if not isinstance(data := opened(data), Source):
        return resized(recut(as_pictures(data, clips=True), frames), size)
    return data.read(size, frames=frames)


def frames_like(scored: Spec | Pictures) -> Frames:
    return "auto" if scored.frames else None


def read_reference(
    data: PicturesLike | Opened, scored: Spec | Pictures, size: Size | None = None, frames: Frames = None
) -> Pictures:
    """Arrays keep their own size. Files are brought to that of what is scored, and read as clips if it is video."""
    is_array = not isinstance(data := opened(data), Source) or data.is_array
    reference = read_pictures(data, size or (None if is_array else scored.size), frames or frames_like(scored))
    check_count(len(reference), "real")
    return reference


def read_subject(
    source: Generator | PicturesLike, n: int | None, size: Size | None, frames: Frames = None
) -> Generator | Pictures:
    if isinstance(source, Generator):
        return source
    if not isinstance(source, str | os.PathLike | np.ndarray | torch.Tensor):
        raise ZooError(f"Cannot score a {type(source).__name__}. Give a zoo generator, a MODEL, or pictures.")
    if isinstance(source, str | os.PathLike) and _names_a_model(source):
        return load(source)
    pictures = read_pictures(source, size, frames)
    if n and n > len(pictures):
        raise ZooError(f"Asked to score {n} pictures, but there are only {len(pictures)}. Lower -n, or leave it out.")
    check_count(len(pictures), "generated")
    return pictures


def at_most(pictures: Pictures, n: int | None) -> Pictures:
    """The first `n` or, if they are sorted by class, an even spread."""
    by_class = pictures.labels is not None and pictures.classes and (np.diff(pictures.labels) >= 0).all()
    return pictures.spread(n) if n and by_class else pictures[:n]


def drawn(generator: Generator, start: int, stop: int, seed: int = 0, **options: Any) -> Iterator[np.ndarray]:
    """Samples `start` to `stop` as uint8 pictures, a few at a time; of clips, a frame each."""
    for block in generator.stream(stop - start, seed, start=start, **options):
        yield stills(to_pixels(block), start)
        start += len(block)


def _names_a_model(source: StrPath) -> bool:
    text = os.fspath(source)
    if Path(text).expanduser().exists():
        return catalogue.is_model_folder(Path(text).expanduser()) or catalogue.is_foreign_file(text)
    if text in catalogue.bundled_models() or catalogue.is_hub_name(text):
        return True
    if text in DATA_SETS or any(mark in text for mark in ":["):
        return False
    raise unknown("model or pictures", text, [*catalogue.bundled_models(), *DATA_SETS], "give a path that exists")
