"""Score a model, or any tool's pictures, against reference pictures."""

import copy
from collections.abc import Sequence
from typing import Any

import torch

from zoo.console import say
from zoo.errors import ZooError
from zoo.evaluation.backbone import Backbone
from zoo.evaluation.cost import sampling_cost
from zoo.evaluation.features import Extractor
from zoo.evaluation.protocol import FEWEST_UNBIASED, PER_FRAME, check_count, choose, protocol_of
from zoo.evaluation.subjects import PicturesLike, drawn, frames_of, opened, read_reference, read_subject
from zoo.models import catalogue
from zoo.models.card import record
from zoo.models.records import Score
from zoo.networks.devices import choose_devices
from zoo.networks.generator import Generator
from zoo.networks.noise import checked_seed
from zoo.pictures.clips import Frames, checked_frames
from zoo.pictures.collection import Pictures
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
    frames: Frames = None,
    **options: Any,
) -> dict[str, Any]:
    """A number per metric, with its `protocol`, its `seed`, and the `options` and `evaluations` of sampling.

    `source` is a generator, a MODEL or pictures. Pictures are DATA, a uint8 NHWC array, or an NCHW tensor that is
    uint8 or within [-1, 1]. `n` defaults to 10,000 samples, or all given pictures. `save` records the score in the
    model's folder and on its card. `frames` reads files as clips. `options`, such as `steps`, go to `sample`.
    """
    backbone, kinds = choose(metrics, backbone)
    places = choose_devices(devices)
    fit = None if size is None else Size.parse(size)
    if n is not None:
        check_count(n, "generated")
    folder = catalogue.own_release(source) if save else None
    real, frames = opened(data), checked_frames(frames)
    subject = read_subject(source, n, fit, frames or frames_of(real))
    if isinstance(subject, Generator):
        subject.options(**options)  # so that a mistake is found before any feature is computed
    elif options:
        raise ZooError(f"`{next(iter(options))}` is an option of models, and these are pictures. Leave it out.")
    reference = read_reference(real, subject if isinstance(subject, Pictures) else subject.spec, fit, frames)
    if isinstance(subject, Generator) and subject.device != places[0]:
        subject = copy.deepcopy(subject).to(places[0])
    extractor = Extractor(Backbone(backbone), places)
    result = score(
        subject, reference, extractor, extractor.backbone.kinds(kinds), n or DEFAULT_SAMPLES, seed, **options
    )
    if result.protocol.biased:
        say(f"Scores from under {FEWEST_UNBIASED:,} pictures a side are biased: compare them only at equal counts.")
    if folder and isinstance(subject, Generator):
        record(folder, result, sampling=sampling_cost(subject))
    return result.values | result.model_dump(exclude={"values"})


def score(
    subject: Generator | Pictures,
    reference: Pictures,
    extractor: Extractor,
    kinds: Sequence[str],
    n: int,
    seed: int,
    **options: Any,
) -> Score:
    """Score all the given pictures, or `n` samples of a generator as the uint8 pictures that a user would save."""
    checked_seed(seed)
    prefix = (
        PER_FRAME if reference.frames or (subject if isinstance(subject, Pictures) else subject.spec).frames else ""
    )
    reference = reference.stills()
    real = extractor.of_reference(reference) if set(kinds) != {"is"} else torch.empty(0)
    if isinstance(subject, Pictures):
        generated, how = (
            extractor.of_pictures(subject.stills(), "Features"),
            dict[str, Any](seed=None, evaluations=None),
        )
    else:
        generated = extractor.features(lambda start, stop: drawn(subject, start, stop, seed, **options), n, "Features")
        chosen = {
            key: value for key, value in subject.options(**options).items() if value is not None and value is not False
        }
        how = {"seed": seed, "options": chosen, "evaluations": subject.evaluations(**options)}
    values = {prefix + name: value for name, value in extractor.backbone.scores(kinds, generated, real).items()}
    return Score(values=values, protocol=protocol_of(extractor.backbone.name, len(generated), reference), **how)
