"""Score a model, or any tool's pictures, against reference pictures."""

import copy
from collections.abc import Sequence
from typing import Any

import torch

from zoo.console import say
from zoo.evaluation.backbone import Backbone
from zoo.evaluation.features import Extractor
from zoo.evaluation.protocol import FEWEST_UNBIASED, check_count, choose, protocol_of
from zoo.evaluation.subjects import PicturesLike, read_reference, read_subject
from zoo.models import catalogue
from zoo.models.card import record
from zoo.models.records import Score
from zoo.networks.devices import choose_devices
from zoo.networks.generator import Generator
from zoo.networks.noise import checked_seed
from zoo.pictures.collection import Pictures
from zoo.pictures.tensors import to_pixels
from zoo.spec import Size, SizeLike

DEFAULT_SAMPLES = 10_000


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
    subject = read_subject(source, n, fit)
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
