"""Put a model, or any tool's pictures, on a local board."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from zoo import storage
from zoo.console import say
from zoo.errors import ZooError
from zoo.evaluation.cost import sampling_cost
from zoo.evaluation.leaderboard import ENTRY_SUFFIX, Entry, check_protocol, read_entries
from zoo.evaluation.protocol import STANDARD_BACKBONE, choose
from zoo.evaluation.scoring import Comparison
from zoo.evaluation.strips import STRIP_PICTURES, strip_of_pictures
from zoo.evaluation.subjects import PicturesLike, drawn
from zoo.models import catalogue, records
from zoo.networks.generator import Generator
from zoo.storage import StrPath

LONGEST_FILE_NAME = 200


def enter(
    source: Generator | PicturesLike,
    board: StrPath,
    data: PicturesLike | None = None,
    name: str | None = None,
    **options: Any,
) -> Entry:
    """Score `source` as `zoo.evaluate` does with the same `options`, and keep the result in the folder `board`.

    The first entry fixes the protocol. Later ones follow it, and are refused before any scoring if they cannot.
    An entry is replaced only if its `name` is given.
    """
    folder = Path(board).expanduser()
    entries = read_entries(folder)
    label = name or _name_of(source)
    path = folder / (quote(label, safe="").replace(".", "%2E", label.startswith(".")) + ENTRY_SUFFIX)
    if len(path.name) > LONGEST_FILE_NAME:
        raise ZooError("That name is too long for a file. Give a shorter --name.")
    if not name and path.exists():
        raise ZooError(f"{board} already has an entry {label!r}. Give another --name, or that one to replace it.")
    if entries:
        protocol = entries[0].score.protocol
        data = protocol.reference if data is None else data
        options["most"] = protocol.samples
        if choose(options.get("metrics"), None)[0] == STANDARD_BACKBONE:  # a metric's name may give another
            options["backbone"] = options.get("backbone") or protocol.backbone
    if data is None:
        raise ZooError("Give the pictures to score against, as in --data fashion:test.")
    comparison = Comparison(source, data, **options)
    if entries:
        check_protocol(comparison.protocol, entries[0], repr(label))
    storage.check_writable(path)
    subject, score = comparison.subject, comparison.scored()
    if isinstance(subject, Generator):
        shown = np.concatenate(list(drawn(subject, 0, STRIP_PICTURES, comparison.seed, **comparison.options)))
        costs = {"training": _training_of(source), "sampling": sampling_cost(subject)}
    else:
        shown, costs = subject.spread(STRIP_PICTURES).stills().images, {}
    entry = Entry(name=label, score=score, strip=strip_of_pictures(shown), **costs)  # type: ignore[arg-type]
    records.write(entry, path)
    say(f"Wrote {path}")
    return entry


def _name_of(source: object) -> str:
    if not isinstance(source, str | os.PathLike):
        raise ZooError("An entry needs a name, and this one has no path to take it from. Give `name`.")
    path = Path(source).expanduser().resolve()
    return path.parent.name if path.name == catalogue.RUN_RELEASE else path.name


def _training_of(source: object) -> records.Training | None:
    """A generator in memory, a foreign file and a run's snapshot have no record."""
    if not isinstance(source, str | os.PathLike) or catalogue.is_foreign_file(source):
        return None
    folder = catalogue.locate(source, [records.CONFIG, records.METRICS])
    return records.read_metrics(folder).training if (folder / records.METRICS).exists() else None
