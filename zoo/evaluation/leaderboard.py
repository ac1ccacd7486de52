"""The committed scores, ranked within each protocol."""

import math
from typing import Any

from zoo.models.catalogue import bundled_models
from zoo.models.records import read_metrics

RANKED_BY = ("fid", "fd", "kid", "kd")


def leaderboard() -> list[dict[str, Any]]:
    """One board per protocol, each with its `protocol`, its `title` and its `rows`, best first."""
    boards: dict[object, dict[str, Any]] = {}
    for name, folder in bundled_models().items():
        metrics = read_metrics(folder)
        for score in metrics.scores:
            empty = {"title": str(score.protocol), "protocol": score.protocol.model_dump(), "rows": []}
            seconds, seen = metrics.training.seconds, metrics.training.pictures_seen
            cost = {"minutes": seconds and seconds / 60, "kimg": seen and round(seen / 1000)}
            cost["evaluations"] = score.evaluations
            row = {"name": name, **score.values, "seed": score.seed, **cost, **score.options}
            boards.setdefault(score.protocol.key, empty)["rows"].append(row)
    for board in boards.values():
        board["rows"].sort(key=_distances)
    return list(boards.values())


def _distances(row: dict[str, Any]) -> list[float]:
    by_stem = {name.removeprefix("frame-").split("-")[0]: value for name, value in row.items()}
    return [by_stem.get(stem, math.inf) for stem in RANKED_BY]
