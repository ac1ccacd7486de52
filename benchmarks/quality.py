"""How good a generator gets in the time: `auto` beside two plain GANs that train for longer.

    python -m benchmarks.quality RUNS [SET ...]

A baseline trains once for each set and machine. `auto` trains anew each time.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor

import zoo
from benchmarks.baselines import dcgan, tuned
from benchmarks.speed.timing import DEVICE, seconds
from benchmarks.tables import print_table
from zoo import storage
from zoo.networks.devices import describe
from zoo.pictures.sources import Source
from zoo.training.hardware import uses_bf16

COUNT, SEEDS = 2000, (0, 1)
GRAY, COLOUR = {"width": 40, "batch": 64, "lr": 2e-3}, {"width": 64, "batch": 64, "lr": 1e-3}
TUNED_OPTIONS = {"fashion": GRAY, "cifar10": COLOUR, "mnist": GRAY}  # the best of a few trials
AUTO_MINUTES = {"dcgan": (1, 2), "tuned": (5,)}
BASELINE_MINUTES = {"dcgan": 30, "tuned": 10}


def training_part(name: str) -> str:
    return f"{name}:train[{COUNT}:]"


def fid(source: Tensor | Path, name: str) -> float:
    return zoo.evaluate(source, f"{name}:train[:{COUNT}]", COUNT, "fid")["fid"]


def of_baseline(samples: Callable[..., Tensor], options: dict[str, float], name: str, record: Path) -> float:
    known, key = json.loads(record.read_text()) if record.exists() else {}, f"{describe(DEVICE, 1)}: {options}"
    if key not in known:
        pixels = torch.tensor(Source.parse(training_part(name)).read().images, device=DEVICE).permute(0, 3, 1, 2)
        known[key] = fid(samples(pixels, **options).cpu(), name)
        storage.write_json(record, known)
    return known[key]


def of_auto(name: str, minutes: float, seed: int) -> tuple[float, float]:
    """The FID, and the seconds that the run took beyond its budget."""
    with tempfile.TemporaryDirectory() as run:
        spent = seconds(lambda: zoo.train("auto", training_part(name), out=run, minutes=minutes, seed=seed))
        return fid(Path(run), name), spent - 60 * minutes


def rows(name: str, runs: Path) -> Iterator[list[str]]:
    tuning = {**TUNED_OPTIONS[name], "bf16": uses_bf16("auto", DEVICE)}
    for baseline, samples, options in (("dcgan", dcgan.samples, {}), ("tuned", tuned.samples, tuning)):
        length, record = BASELINE_MINUTES[baseline], runs / f"{name}-{baseline}.json"
        theirs = of_baseline(samples, {**options, "minutes": length, "count": COUNT}, name, record)
        for minutes in AUTO_MINUTES[baseline]:
            scores, extras = zip(*(of_auto(name, minutes, seed) for seed in SEEDS), strict=True)
            ours = [f"{minutes:g}", ", ".join(f"{score:.1f}" for score in scores), f"{max(extras):.0f}"]
            yield [name, *ours, f"{baseline}, {length:g} minutes", f"{theirs:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"some of {', '.join(TUNED_OPTIONS)} (default: all)")
    options = parser.parse_args()
    if not set(options.sets) <= set(TUNED_OPTIONS):
        parser.error(f"the sets are {', '.join(TUNED_OPTIONS)}")
    print(describe(DEVICE, 1), end="\n\n")
    print_table(
        ["Set", "Minutes of `auto`", "FID by seed", "Seconds over", "Beside", "Its FID"],
        (row for name in options.sets or TUNED_OPTIONS for row in rows(name, options.runs)),
    )


if __name__ == "__main__":
    main()
