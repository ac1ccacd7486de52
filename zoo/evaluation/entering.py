"""Put a model, or any tool's pictures, on a local board."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from zoo import storage
from zoo.console import say
from zoo.errors import ZooError
from zoo.evaluation.cost import sampling_cost
from zoo.evaluation.leaderboard import ENTRY_SUFFIX, Entry, check_protocol, read_entries
from zoo.evaluation.scoring import Comparison
from zoo.evaluation.strips import STRIP_PICTURES, strip_of_pictures
from zoo.evaluation.subjects import PicturesLike, drawn
from zoo.models import catalogue, records
from zoo.networks.generator import Generator
from zoo.storage import StrPath

LONGEST_FILE_NAME = 255  # in bytes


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
    if "metrics" in options:
        raise ZooError("Every entry of a board has all the metrics of its backbone. Leave out `metrics`.")
    folder = Path(board).expanduser()
    first = next(iter(read_entries(folder)), None)
    label = os.fsencode(name or _name_of(source)).decode(errors="replace")
    path = folder / _file_name(label)
    if not name and path.exists():
        raise ZooError(f"{board} already has an entry {label!r}. Give another --name, or that one to replace it.")
    if first:
        protocol = first.score.protocol
        data = protocol.reference if data is None else data
        options |= {"backbone": options.get("backbone") or protocol.backbone, "most": protocol.samples}
        options["reference_size"] = first.reference_size
    if data is None:
        raise ZooError("Give the pictures to score against, as in --data fashion:test.")
    comparison = Comparison(source, data, **options)
    if first:
        check_protocol(comparison.protocol, first, repr(label))
    facts = _facts_of(source, comparison)
    storage.check_writable(path)
    entry = Entry(name=label, score=comparison.scored(), reference_size=comparison.reference.size, **facts)
    records.write(entry, path)
    say(f"Wrote {path}")
    return entry


def _name_of(source: object) -> str:
    if not isinstance(source, str | os.PathLike):
        raise ZooError("An entry needs a name, and this one has no path to take it from. Give `name`.")
    path = Path(os.fspath(source).replace("/[", "[")).expanduser().resolve()
    return path.parent.name if path.name == catalogue.RUN_RELEASE else path.name


def _file_name(name: str) -> str:
    file = re.sub(r"^\.|[^\w .-]", lambda mark: quote(mark[0], safe="").replace(".", "%2E"), name) + ENTRY_SUFFIX
    if len(file.encode()) > LONGEST_FILE_NAME:
        raise ZooError("That name is too long for a file. Give a shorter --name.")
    return file


def _facts_of(source: object, comparison: Comparison) -> dict[str, Any]:
    """The fields of an entry besides its score."""
    if not isinstance(subject := comparison.subject, Generator):
        return {"strip": strip_of_pictures(subject.spread(STRIP_PICTURES).stills().images)}
    facts: dict[str, Any] = {"sampling": sampling_cost(subject)}
    if metrics := _metrics_of(source):
        facts |= {"training": metrics.training, "memorising": metrics.memorising}
    if not facts.get("memorising"):
        samples = drawn(subject, 0, STRIP_PICTURES, comparison.seed, **comparison.options)
        facts["strip"] = strip_of_pictures(np.concatenate(list(samples)))
    return facts


def _metrics_of(model: object) -> records.Metrics | None:
    """A generator in memory, a foreign file and a run's snapshot have none."""
    if not isinstance(model, str | os.PathLike) or catalogue.is_foreign_file(model):
        return None
    folder = catalogue.locate(model, [records.CONFIG, records.METRICS])
    return records.read_metrics(folder) if (folder / records.METRICS).exists() else None
