"""Boards as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from zoo import storage
from zoo.evaluation.leaderboard import EQUAL_COMPUTE, Board, BundledEntry, Entry, stem_of
from zoo.evaluation.strips import strip_of_card
from zoo.storage import StrPath

HIGHER_IS_BETTER = ("is", "precision", "recall")
COSTS = {
    "minutes": "training, minutes",
    "kimg": "training, thousands of pictures",
    "evaluations": "network evaluations per sample",
    "ms": "sampling, ms per picture",
}


def write_page(boards: Sequence[Board], out: StrPath) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(files().joinpath("page.html").read_text())
    leagues: dict[str, list[dict[str, Any]]] = {}
    for board in boards:
        leagues.setdefault(board.league, []).append(_table(board))
    storage.write_text(Path(out).expanduser(), template.render(leagues=leagues, costs=COSTS))


def _table(board: Board) -> dict[str, Any]:
    metrics = list(dict.fromkeys(name for entry in board.entries for name in entry.score.values))
    # Equal budgets take unequal minutes on unequal machines, which says nothing of the methods.
    plotted = ("kimg" if board.league == EQUAL_COMPUTE else "minutes", "ms")
    return {
        "protocol": board.protocol,
        "metrics": {name: stem_of(name) in HIGHER_IS_BETTER for name in metrics},
        "rows": [(entry, _strip(entry)) for entry in board.entries],
        "plots": {cost: plot for cost in plotted if (plot := _plot(board.entries, metrics[0], cost))},
    }


def _strip(entry: Entry) -> str | None:
    return strip_of_card(entry.folder) if isinstance(entry, BundledEntry) else entry.strip


def _plot(entries: Sequence[Entry], metric: str, cost: str) -> str | None:
    """An SVG in base64. Points carry their rank, since names would cover each other."""
    places = {rank: (entry.costs[cost], entry.score.values.get(metric)) for rank, entry in enumerate(entries, 1)}
    points = {rank: (x, y) for rank, (x, y) in places.items() if x and y is not None}
    if len(points) < 2:
        return None
    axes = (figure := Figure((5, 3.2), layout="constrained")).subplots()
    costs, scores = zip(*points.values(), strict=True)
    axes.scatter(costs, scores, s=190, color="#2563a8", edgecolor="white", clip_on=False)
    for rank, point in points.items():
        axes.annotate(str(rank), point, color="white", size=8, ha="center", va="center_baseline")
    axes.set_ylabel(metric, parse_math=False)
    axes.set_xlabel(COSTS[cost])
    if max(costs) > 10 * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter=NullFormatter())
    else:
        axes.set_xlim(0, 1.1 * max(costs))
    axes.margins(y=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(content := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(content.getvalue()).decode()
