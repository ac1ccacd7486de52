"""The files of a released model, and what its JSON files hold."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from zoo import storage
from zoo.errors import ZooError
from zoo.spec import Spec
from zoo.validation import Fields, read_json, validated

FORMAT_VERSION = 1
MOST_COPIES = 0.15  # new real pictures have near-copies too, in sets with many look-alikes
PER_FRAME = "frame-"  # before the name of a score of clips, of which it sees no motion

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
FINETUNE_WEIGHTS = "finetune.safetensors"
RECIPE = "recipe.yaml"
METRICS = "metrics.json"
CARD = "README.md"
SAMPLES = "samples.png"
ILLUSTRATION = "illustration.png"  # only for a model that has more to show than samples
ANIMATION = "samples.gif"  # only for a model of clips
RELEASE_FILES = (CONFIG, WEIGHTS, FINETUNE_WEIGHTS, RECIPE, METRICS, CARD, SAMPLES, ILLUSTRATION, ANIMATION)


class Config(Fields):
    format_version: int = FORMAT_VERSION
    architecture: str
    arguments: dict[str, Any]
    pictures: Spec


class Protocol(Fields):
    backbone: str
    resize: str
    samples: int
    reference: str | None  # its public name, if it has one
    reference_count: int
    reference_sha256: str
    biased: bool

    @property
    def key(self) -> tuple[str, str, int, str]:
        """Equal for scores that can be ranked together."""
        return self.backbone, self.resize, self.samples, self.reference_sha256

    def __str__(self) -> str:
        return (
            f"{self.samples:,} samples against {self.reference or 'private pictures'} "
            f"({self.reference_count:,} pictures, {self.reference_sha256[:8]}); {self.backbone}, {self.resize}"
            + ("; biased by the small count" if self.biased else "")
        )


class Score(Fields):
    values: dict[str, float]
    seed: int | None
    protocol: Protocol
    # How the samples were drawn is no part of the protocol, so that all families rank together.
    options: dict[str, Any] = Field(default_factory=dict)
    evaluations: int | None = 1  # of a network, for each sample; None for given pictures

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for scores of the same samples."""
        return self.protocol.key, self.seed, json.dumps(self.options, sort_keys=True)


class Sampling(Fields):
    """The cost of a picture, or of a clip, with the model's default options."""

    evaluations: int
    seconds_per_picture: float
    hardware: str


class Figure(Fields):
    """A measure of something other than the look of samples."""

    name: str
    value: float
    how: str


class Copies(Fields):
    """What the copy check found."""

    share: float = Field(ge=0, le=1)
    samples: int
    training_pictures: int

    @property
    def memorising(self) -> bool:
        return self.share > MOST_COPIES

    def __str__(self) -> str:
        return f"{self.share:.1%} of {self.samples:,} samples are near-copies of a training picture"


class Training(Fields):
    """What is not known of an imported model is None."""

    method: str
    paper: str
    data: str | None  # its public name, if it has one
    data_title: str | None = None  # what its owner calls it, if it has none
    data_count: int | None = None
    data_credit: str | None = None
    data_limits: str | None = None
    data_hub_id: str | None = None
    finetuned: bool = False
    taught: bool = False  # the source was its teacher
    source: str | None = None  # the public name of the model that it started from, if it has one
    licence: str | None = None
    imported_weights: bool = False  # they come from another tool's file, or were fine-tuned from one
    imagenet_features: bool = False  # a discriminator read them, in this training or in that of its source
    memorising_source: bool = False  # a model that it descends from failed the copy check
    pictures_seen: int | None = None
    seconds: float | None = None
    reference_minutes: float | None = None  # its budget, if that was in the time of the reference machine
    hardware: str | None = None
    precision: str | None = None

    @property
    def speed(self) -> float | None:
        """Of its hardware, as a multiple of the reference machine's."""
        return 60 * self.reference_minutes / self.seconds if self.reference_minutes and self.seconds else None


class Metrics(Fields):
    training: Training
    scores: list[Score] = Field(default_factory=list)
    figures: list[Figure] = Field(default_factory=list)
    illustration: str | None = None  # its caption
    copies: Copies | None = None
    sampling: Sampling | None = None

    @property
    def memorising(self) -> bool:
        """Its own check sees only its own data, so a source's verdict stands."""
        return self.training.memorising_source or bool(self.copies and self.copies.memorising)

    def with_score(self, new: Score) -> Metrics:
        """One entry per protocol, seed and options; new values join or replace the old ones."""
        entries = {score.key: score for score in self.scores}
        old = entries.get(new.key)
        entries[new.key] = new.model_copy(update={"values": (old.values if old else {}) | new.values})
        return self.model_copy(update={"scores": list(entries.values())})

    def with_figures(self, new: Sequence[Figure]) -> Metrics:
        by_name = {figure.name: figure for figure in (*self.figures, *new)}
        return self.model_copy(update={"figures": list(by_name.values())})


def required(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise ZooError(f"{folder} has no {name}. Name a whole model folder, or copy this one again.")
    return folder / name


def check_version(values: dict[str, Any], newest: int, path: Path) -> None:
    version = values.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise ZooError(f"{path} has no format_version, so the zoo did not write it. Name a zoo model or run.")
    if version > newest:
        raise ZooError(f"{path} has format {version}, and this zoo reads up to {newest}. Please upgrade the zoo.")


def read_config(folder: Path) -> Config:
    path = required(folder, CONFIG)
    values = read_json(path)
    check_version(values, FORMAT_VERSION, path)
    return validated(Config, values, str(path))


def read_metrics(folder: Path) -> Metrics:
    path = required(folder, METRICS)
    return validated(Metrics, read_json(path), str(path))


def write(record: Fields, path: Path) -> None:
    storage.write_json(path, record.model_dump(mode="json"))
