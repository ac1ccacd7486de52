"""Scores, ranked within each protocol: the committed ones, or those of a local board."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from zoo.errors import ZooError
from zoo.models.catalogue import bundled_models
from zoo.models.records import PER_FRAME, Protocol, Sampling, Score, Training, check_version, read_metrics
from zoo.spec import Size
from zoo.storage import StrPath
from zoo.validation import Fields, read_json, validated

RANKED_BY = ("fid", "fd", "kid", "kd")
EQUAL_COMPUTE, FLAGSHIPS, OTHERS = LEAGUES = "Equal compute", "Flagships", "Other models"
LOCAL = "Local board"
ENTRY_SUFFIX, ENTRY_FORMAT_VERSION = ".score.json", 1


def stem_of(metric: str) -> str:
    """The "fd" of "frame-fd-dinov2"."""
    return metric.removeprefix(PER_FRAME).split("-")[0]


class Entry(Fields):
    """A row, and a file of a local board. Pictures from another tool have no costs."""

    format_version: int = ENTRY_FORMAT_VERSION
    name: str
    score: Score
    training: Training | None = None
    sampling: Sampling | None = None
    reference_size: Size | None = None
    memorising: bool = False  # then its samples may be private pictures, and are not shown
    strip: str | None = Field(None, pattern=r"^[A-Za-z0-9+/=]+$")  # a PNG in base64; a bundled model's is on its card

    @property
    def distances(self) -> list[float]:
        by_stem = {stem_of(name): value for name, value in self.score.values.items()}
        return [by_stem.get(stem, math.inf) for stem in RANKED_BY]

    @property
    def costs(self) -> dict[str, float | None]:
        seconds, seen = (self.training.seconds, self.training.pictures_seen) if self.training else (None, None)
        # The time on record is that of the default options, which a score need not have used.
        timed = self.sampling if self.sampling and self.sampling.evaluations == self.score.evaluations else None
        return {
            "minutes": seconds and seconds / 60,
            "kimg": seen and round(seen / 1000),
            "evaluations": self.score.evaluations,
            "ms": 1000 * timed.seconds_per_picture if timed else None,
        }

    def row(self) -> dict[str, Any]:
        notes = self.score.options | ({"memorising": True} if self.memorising else {})
        return {"name": self.name, **self.score.values, "seed": self.score.seed, **self.costs, **notes}


class BundledEntry(Entry):
    folder: Path


@dataclass(frozen=True)
class Board:
    league: str
    entries: list[Entry]  # of one protocol, best first

    @classmethod
    def ranked(cls, league: str, entries: list[Entry]) -> Board:
        return cls(league, sorted(entries, key=lambda entry: entry.distances))

    @property
    def protocol(self) -> Protocol:
        protocols = [entry.score.protocol for entry in self.entries]
        return next((each for each in protocols if each.reference), protocols[0])

    def as_json(self) -> dict[str, Any]:
        about = {"league": self.league, "title": str(self.protocol), "protocol": self.protocol.model_dump()}
        return about | {"rows": [entry.row() for entry in self.entries]}


def boards(local: StrPath | None = None) -> list[Board]:
    """One per league, equal budget and protocol. A `local` board is one, with the bundled models that fit it."""
    if local is not None:
        if not (own := read_entries(Path(local).expanduser())):
            raise ZooError(f"{local} holds no entries. Put a model or pictures on it with --add.")
        peers = [entry for entry in _bundled() if entry.score.protocol.key == own[0].score.protocol.key]
        return [Board.ranked(LOCAL, own + peers)]
    groups: dict[object, list[Entry]] = {}
    for entry in sorted(_bundled(), key=lambda entry: LEAGUES.index(_league(entry))):
        budget = entry.training and entry.training.reference_minutes
        groups.setdefault((_league(entry), budget, entry.score.protocol.key), []).append(entry)
    return [Board.ranked(_league(entries[0]), entries) for entries in groups.values()]


def read_entries(folder: Path) -> list[Entry]:
    if folder.is_file():
        raise ZooError(f"{folder} is a file, and a board is a folder. Name a new folder, or an existing board.")
    entries: list[Entry] = []
    for path in sorted(folder.glob(f"[!.]*{ENTRY_SUFFIX}")):
        check_version(values := read_json(path), ENTRY_FORMAT_VERSION, path)
        entries.append(validated(Entry, values, str(path)))
        check_protocol(entries[-1].score.protocol, entries[0], str(path))
    return entries


def check_protocol(protocol: Protocol, first: Entry, what: str) -> None:
    if protocol.key != first.score.protocol.key:
        raise ZooError(
            f"A board holds one protocol, and {what} has another. Put it on a board of its own.\n"
            f"  The board: {first.score.protocol}\n  This one:  {protocol}"
        )


def _bundled() -> Iterator[Entry]:
    for name, folder in bundled_models().items():
        metrics = read_metrics(folder)
        for score in metrics.scores:
            yield BundledEntry(
                name=name, folder=folder, score=score, training=metrics.training, sampling=metrics.sampling
            )


def _league(entry: Entry) -> str:
    assert entry.training
    if entry.training.reference_minutes:
        return EQUAL_COMPUTE
    return FLAGSHIPS if entry.training.method == "auto" else OTHERS
