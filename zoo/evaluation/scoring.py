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
from zoo.evaluation.protocol import FEWEST_UNBIASED, check_count, choose, protocol_of
from zoo.evaluation.subjects import PicturesLike, at_most, drawn, frames_of, opened, read_reference, read_subject
from zoo.models import catalogue
from zoo.models.card import record
from zoo.models.records import PER_FRAME, Protocol, Score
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
    folder = catalogue.own_release(source) if save else None
    comparison = Comparison(source, data, n, metrics, backbone, seed, size, devices, frames, **options)
    result = comparison.scored()
    if folder and isinstance(comparison.subject, Generator):
        record(folder, result, sampling=sampling_cost(comparison.subject))
    return result.values | result.model_dump(exclude={"values"})


class Comparison:
    """Both sides of a score, read and checked. Its protocol is known before any feature is computed.

    Without `n`, it takes `most` samples, or at most so many of the given pictures. Without `size`, the reference
    alone is brought to `reference_size`.
    """

    def __init__(
        self,
        source: Generator | PicturesLike,
        data: PicturesLike,
        n: int | None = None,
        metrics: str | Sequence[str] | None = None,
        backbone: str | None = None,
        seed: int = 0,
        size: SizeLike | None = None,
        devices: int = 1,
        frames: Frames = None,
        most: int | None = None,
        reference_size: Size | None = None,
        **options: Any,
    ) -> None:
        self.backbone, self.kinds = choose(metrics, backbone)
        self.places, self.seed, self.options = choose_devices(devices), seed, options
        fit = None if size is None else Size.parse(size)
        if n is not None:
            check_count(n, "generated")
        real, frames = opened(data), checked_frames(frames)
        subject = read_subject(source, n, fit, frames or frames_of(real))
        if isinstance(subject, Generator):
            subject.options(**options)
            self.count = n or most or DEFAULT_SAMPLES
            subject = subject if subject.device == self.places[0] else copy.deepcopy(subject).to(self.places[0])
        elif options:
            raise ZooError(f"`{next(iter(options))}` is an option of models, and these are pictures. Leave it out.")
        else:
            subject = at_most(subject, n or most)
            self.count = len(subject)
        self.subject = subject
        scored = subject if isinstance(subject, Pictures) else subject.spec
        self.reference = read_reference(real, scored, fit or reference_size, frames)

    @property
    def protocol(self) -> Protocol:
        return protocol_of(self.backbone, self.count, self.reference.stills())

    def scored(self) -> Score:
        extractor = Extractor(Backbone(self.backbone), self.places)
        kinds = extractor.backbone.kinds(self.kinds)
        result = score(self.subject, self.reference, extractor, kinds, self.count, self.seed, **self.options)
        if result.protocol.biased:
            say(f"Scores from under {FEWEST_UNBIASED:,} pictures a side are biased: compare them only at equal counts.")
        return result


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
