"""Score a model, or any tool's pictures, against reference pictures."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.console import say
from zoo.errors import ZooError, unknown
from zoo.evaluation.backbone import Backbone
from zoo.evaluation.features import Extractor
from zoo.evaluation.protocol import FEWEST_UNBIASED, check_count, choose, protocol_of
from zoo.models import catalogue
from zoo.models.card import record
from zoo.models.loading import load
from zoo.models.records import Score
from zoo.networks.devices import choose_devices
from zoo.networks.generator import Generator
from zoo.networks.noise import checked_seed
from zoo.pictures.builtin import DATA_SETS
from zoo.pictures.collection import Pictures, from_arrays
from zoo.pictures.sources import Source, resized
from zoo.pictures.tensors import to_pixels
from zoo.spec import Size, SizeLike
from zoo.storage import StrPath

DEFAULT_SAMPLES = 10_000

PicturesLike = StrPath | np.ndarray | torch.Tensor


def evaluate(
    source: Generator | PicturesLike,
    data: PicturesLike,
    n: int | None = None,
    metrics: str | Sequence[str] | None = None,
    backbone: str | None = None,
    seed: int = 0,
    size: SizeLike | None = None,
    devices: int = 1,
    save: bool = False,
) -> dict[str, Any]:
    """A number per metric, with its `protocol` and `seed`.

    `source` is a generator, a MODEL or pictures. Pictures are DATA, a uint8 NHWC array, or an NCHW tensor that is
    uint8 or within [-1, 1]. `n` defaults to 10,000 samples, or all given pictures. `save` records the score in the
    model's folder and on its card.
    """
    backbone, kinds = choose(metrics, backbone)
    places = choose_devices(devices)
    fit = None if size is None else Size.parse(size)
    if n is not None:
        check_count(n, "generated")
    folder = catalogue.own_release(source) if save else None
    subject = _subject(source, n, fit)
    reference = read_reference(data, subject.size if isinstance(subject, Pictures) else subject.spec.size, fit)
    if isinstance(subject, Generator) and subject.device != places[0]:
        subject = copy.deepcopy(subject).to(places[0])
    extractor = Extractor(Backbone(backbone), places)
    result = score(subject, reference, extractor, extractor.backbone.kinds(kinds), n or DEFAULT_SAMPLES, seed)
    if result.protocol.biased:
        say(f"Scores from under {FEWEST_UNBIASED:,} pictures a side are biased: compare them only at equal counts.")
    if folder:
        record(folder, result)
    return result.values | result.model_dump(exclude={"values"})


def score(
    subject: Generator | Pictures, reference: Pictures, extractor: Extractor, kinds: Sequence[str], n: int, seed: int
) -> Score:
    """Score all the given pictures, or `n` samples of a generator as the uint8 pictures that a user would save."""
    checked_seed(seed)
    real = extractor.of_reference(reference) if set(kinds) != {"is"} else torch.empty(0)
    if isinstance(subject, Pictures):
        generated = extractor.of_pictures(subject, "Features")
    else:
        generated = extractor.features(
            lambda start, stop: map(to_pixels, subject.stream(stop - start, seed, start=start)), n, "Features"
        )
    return Score(
        values=extractor.backbone.scores(kinds, generated, real),
        seed=None if isinstance(subject, Pictures) else seed,
        protocol=protocol_of(extractor.backbone.name, len(generated), reference),
    )


def as_pictures(images: np.ndarray | torch.Tensor) -> Pictures:
    if isinstance(images, torch.Tensor):
        if images.ndim != 4 or images.shape[1] not in (1, 3) or not len(images):
            raise ZooError(f"A tensor of pictures must be (N, C, H, W) with C = 1 or 3, not {tuple(images.shape)}.")
        if images.dtype == torch.uint8:
            return Pictures(images.permute(0, 2, 3, 1).cpu().numpy())
        if images.min() >= 0:
            raise ZooError(
                "These float pictures have no negative value, so they seem to span [0, 1] or [0, 255]. "
                "Give them within [-1, 1], or as uint8."
            )
        images = to_pixels(images)
    return from_arrays(images, None, "the given array")


def read_reference(data: PicturesLike, scored_size: Size, size: Size | None = None) -> Pictures:
    """Arrays keep their own size. A picture folder is brought to the scored size, as it is for training."""
    if isinstance(data, np.ndarray | torch.Tensor):
        reference = resized(as_pictures(data), size)
    else:
        source = Source.parse(data)
        reference = source.read(size or (scored_size if source.is_picture_folder else None))
    check_count(len(reference), "real")
    return reference


def _subject(source: Generator | PicturesLike, n: int | None, size: Size | None) -> Generator | Pictures:
    if isinstance(source, Generator):
        return source
    if isinstance(source, np.ndarray | torch.Tensor):
        pictures = resized(as_pictures(source), size)
    elif not isinstance(source, str | os.PathLike):
        raise ZooError(f"Cannot score a {type(source).__name__}. Give a zoo generator, a MODEL, or pictures.")
    elif _names_a_model(source):
        return load(source)
    else:
        pictures = Source.parse(source).read(size)
    if n and n > len(pictures):
        raise ZooError(f"Asked to score {n} pictures, but there are only {len(pictures)}. Lower -n, or leave it out.")
    check_count(len(pictures), "generated")
    by_class = pictures.labels is not None and pictures.classes and (np.diff(pictures.labels) >= 0).all()
    return pictures.spread(n) if n and by_class else pictures[:n]


def _names_a_model(source: StrPath) -> bool:
    text = os.fspath(source)
    if Path(text).expanduser().exists():
        return catalogue.is_model_folder(Path(text).expanduser()) or catalogue.is_foreign_file(text)
    if text in catalogue.bundled_models() or catalogue.is_hub_name(text):
        return True
    if text in DATA_SETS or any(mark in text for mark in ":["):
        return False
    raise unknown("model or pictures", text, [*catalogue.bundled_models(), *DATA_SETS], "give a path that exists")
