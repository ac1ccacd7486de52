"""Measure what a model can do beyond drawing: follow a label, classify, encode, or add detail."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.evaluation.classifiers import nearest_labels, trained_classifier
from zoo.models import catalogue
from zoo.models.card import record
from zoo.models.loading import load
from zoo.models.records import Figure
from zoo.networks.devices import choose_devices
from zoo.networks.pyramid import decompose
from zoo.pictures.collection import Pictures
from zoo.pictures.sources import Source
from zoo.pictures.tensors import applied, as_floats, to_pixels
from zoo.storage import StrPath

SAMPLES = 2000


def probe(model: StrPath, data: StrPath, fit: StrPath | None = None, save: bool = False) -> list[dict[str, Any]]:
    """The figures that apply to a MODEL, each with its `name`, its `value` and `how` it was measured.

    They are measured on `data`. Whatever must be learnt from labels first is learnt on `fit`. `save` records them in
    the model's folder and on its card.
    """
    folder = catalogue.own_release(model) if save else None
    generator = load(model, choose_devices(1)[0])
    probes = [measure for ability, measure in PROBES.items() if getattr(generator, ability, None)]
    if not probes:
        raise ZooError(f"{model} has no classes, encoder or levels to probe. Score its pictures with `zoo evaluate`.")
    test, train = (
        None
        if each is None
        else Source.parse(each).read(generator.spec.size).stills().with_channels(generator.spec.channels)
        for each in (data, fit)
    )
    assert test is not None
    with generator.inference():
        figures = [figure for measure in probes for figure in measure(generator, test, train)]
    if folder:
        record(folder, figures=figures)
    return [figure.model_dump() for figure in figures]


def _named(pictures: Pictures) -> str:
    return pictures.public_name or f"{len(pictures):,} private pictures"


def _fitting(train: Pictures | None, test: Pictures) -> Pictures:
    if train is None:
        raise ZooError("This model's probe learns from labelled pictures first. Add --fit, such as --fit mnist:train.")
    if train.pixel_digest == test.pixel_digest:
        raise ZooError("--data and --fit are the same pictures, which would flatter the model. Hold some out.")
    return train


def _labels(pictures: Pictures, classes: tuple[str, ...]) -> Tensor:
    """The pictures' labels as indices into `classes`, matched by name, or by place if `classes` are mere numbers."""
    if pictures.labels is None or not pictures.classes:
        raise ZooError(f"A probe needs classes, and {_named(pictures)} have none. Give a subfolder per class.")
    if classes == tuple(map(str, range(len(pictures.classes)))) and not any(map(str.isdigit, pictures.classes)):
        return torch.tensor(pictures.labels)
    if strangers := [name for name in pictures.classes if name not in classes]:
        raise ZooError(f"The class {strangers[0]!r} is not among {', '.join(classes):.200}. Give matching classes.")
    return torch.tensor([classes.index(name) for name in pictures.classes])[torch.tensor(pictures.labels)]


def _share(matches: Tensor) -> float:
    return matches.double().mean().item()


def _agreement(generator: Any, test: Pictures, train: Pictures | None) -> Iterator[Figure]:
    train, classes = _fitting(train, test), generator.spec.classes
    truth = _labels(test, classes)
    classifier = trained_classifier(train, _labels(train, classes), len(classes))
    asked = torch.arange(max(SAMPLES, len(classes))) % len(classes)
    samples = Pictures(to_pixels(generator.sample(len(asked), labels=asked)))
    yield Figure(
        name="class-agreement",
        value=_share(applied(classifier, samples).argmax(1) == asked),
        how=f"share of {len(asked):,} samples in which a classifier trained on {_named(train)} finds the asked class",
    )
    yield Figure(
        name="class-agreement-real",
        value=_share(applied(classifier, test).argmax(1) == truth),
        how=f"that classifier's accuracy on {_named(test)}",
    )


def _error(generator: Any, test: Pictures, train: Pictures | None) -> Iterator[Figure]:
    classes, naming = generator.spec.classes, ""
    guesses = applied(generator.classify, test).argmax(1)
    if not classes:
        train = _fitting(train, test)
        classes, naming = train.classes, f"; each category stands for its commonest class in {_named(train)}"
        truth, probabilities = _labels(train, classes), applied(generator.classify, train)
        votes = torch.zeros(probabilities.shape[1], len(classes))
        votes.index_put_((probabilities.argmax(1), truth), torch.ones(len(train)), accumulate=True)
        guesses = votes.argmax(1)[guesses]
    yield Figure(
        name="classification-error",
        value=_share(guesses != _labels(test, classes)),
        how=f"share of {_named(test)} that the model gets wrong{naming}",
    )


def _neighbours(generator: Any, test: Pictures, train: Pictures | None) -> Iterator[Figure]:
    train = _fitting(train, test)
    known, truth = _labels(train, train.classes), _labels(test, train.classes)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        untrained = type(generator)(generator.spec, **generator.arguments.model_dump()).to(generator.device).eval()
    for name, encoder, how in (
        ("1nn-accuracy", generator, f"share of {_named(test)} with the class of the nearest of {_named(train)}"),
        ("1nn-accuracy-untrained", untrained, "the same for an untrained encoder"),
    ):
        guesses = nearest_labels(applied(encoder.features, test), applied(encoder.features, train), known)
        yield Figure(name=name, value=_share(guesses == truth), how=f"{how}, by Euclidean distance of its features")


def _reconstruction(generator: Any, test: Pictures, train: Pictures | None) -> Iterator[Figure]:
    test = test.spread(SAMPLES)
    real, rebuilt = as_floats(test), applied(generator.reconstruct, test)
    for name, targets, how in (
        ("reconstruction-error", real, f"RMS distance of G(E(x)) from x, for {len(test):,} of {_named(test)}"),
        ("reconstruction-error-other", real.roll(1, 0), "the same distance from another picture"),
    ):
        yield Figure(name=name, value=(rebuilt - targets).square().mean().sqrt().item(), how=how)


def _detail(generator: Any, test: Pictures, train: Pictures | None) -> Iterator[Figure]:
    drawn = generator.sample(SAMPLES).cpu()
    pyramids = (decompose(pictures, generator.specs)[1:] for pictures in (drawn, as_floats(test.spread(SAMPLES))))
    for spec, (ours, _), (real, _) in zip(generator.specs[1:], *pyramids, strict=True):
        yield Figure(
            name=f"detail-{spec.size}",
            value=(ours.square().mean() / real.square().mean()).sqrt().item(),
            how=f"RMS of the detail at this level in {SAMPLES:,} samples, over that in {_named(test)}",
        )


PROBES = {
    "classes": _agreement,
    "classify": _error,
    "features": _neighbours,
    "reconstruct": _reconstruction,
    "levels": _detail,
}
