"""How good a generator gets in the time: `auto` beside two plain GANs that train for longer.

    python -m benchmarks.quality RUNS [SET ...]

Results are kept in RUNS, by machine, so the same command resumes. Delete those of `auto` after changing it.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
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

SETS, COUNT, SEEDS = ("fashion", "cifar10", "mnist"), 1000, (0, 1)
AUTO_MINUTES = {"dcgan": (1, 2), "tuned": (5,)}
BASELINE_MINUTES = {"dcgan": 30, "tuned": 10}


def training_part(name: str) -> str:
    return f"{name}:train[{COUNT}:]"


def fid(source: Tensor | Path, name: str) -> float:
    return zoo.evaluate(source, f"{name}:train[:{COUNT}]", COUNT, "fid")["fid"]


def kept(record: Path, terms: object, measure: Callable[[], dict[str, float]]) -> dict[str, float]:
    known, key = json.loads(record.read_text()) if record.exists() else {}, f"{describe(DEVICE, 1)}: {COUNT}, {terms}"
    if key not in known:
        known[key] = measure()
        storage.write_json(record, known)
    return known[key]


def tuned_options(name: str) -> dict[str, float]:
    """The more arithmetic there is, the wider the network that does best."""
    bf16 = uses_bf16("auto", DEVICE)
    width = (64 if name == "cifar10" else 40) if bf16 else 32
    return {"width": width, "batch": 64, "lr": 1e-3 if width == 64 else 2e-3, "bf16": bf16}


def of_baseline(baseline: str, name: str, runs: Path) -> dict[str, float]:
    def measure() -> dict[str, float]:
        samples = dcgan.samples if baseline == "dcgan" else partial(tuned.samples, **tuned_options(name))
        pixels = torch.tensor(Source.parse(training_part(name)).read().images, device=DEVICE).permute(0, 3, 1, 2)
        return {"fid": fid(samples(pixels, minutes=BASELINE_MINUTES[baseline], count=COUNT).cpu(), name)}

    return kept(runs / f"{name}-{baseline}.json", [BASELINE_MINUTES[baseline], tuned_options(name)], measure)


def of_auto(minutes: float, seed: int, name: str, runs: Path) -> dict[str, float]:
    """The FID, and the seconds that the run took beyond its budget."""

    def measure() -> dict[str, float]:
        with tempfile.TemporaryDirectory() as run:
            spent = seconds(lambda: zoo.train("auto", training_part(name), out=run, minutes=minutes, seed=seed))
            return {"fid": fid(Path(run), name), "over": spent - 60 * minutes}

    return kept(runs / f"{name}-auto-{minutes:g}-{seed}.json", minutes, measure)


def rows(name: str, runs: Path) -> Iterator[list[str]]:
    for baseline, length in BASELINE_MINUTES.items():
        theirs = of_baseline(baseline, name, runs)["fid"]
        for minutes in AUTO_MINUTES[baseline]:
            results = [of_auto(minutes, seed, name, runs) for seed in SEEDS]
            scores, over = ", ".join(f"{each['fid']:.1f}" for each in results), max(each["over"] for each in results)
            yield [name, f"{minutes:g}", scores, f"{over:.0f}", f"{baseline}, {length:g} minutes", f"{theirs:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"some of {', '.join(SETS)} (default: all)")
    options = parser.parse_args()
    if not set(options.sets) <= set(SETS):
        parser.error(f"the sets are {', '.join(SETS)}")
    print(describe(DEVICE, 1), end="\n\n")
    print_table(
        ["Set", "Minutes of `auto`", "FID by seed", "Seconds over", "Beside", "Its FID"],
        (row for name in options.sets or SETS for row in rows(name, options.runs)),
    )


if __name__ == "__main__":
    main()
