"""Measure the bundled models' scores and sampling times again, and write them to their folders and cards.

    python -m benchmarks.rescore [NAME ...] [--pictures FOLDER]

FOLDER holds the files that a recipe names as its data, where that is not built in.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import zoo
from benchmarks.tables import print_table
from zoo.errors import ZooError
from zoo.evaluation.cost import sampling_cost
from zoo.evaluation.scoring import Comparison
from zoo.models.card import record
from zoo.models.catalogue import bundled_models
from zoo.models.records import Score, read_metrics
from zoo.training.recipe import read_recipe


def comparison_for(name: str, old: Score, pictures: Path) -> Comparison:
    data = old.protocol.reference or pictures / read_recipe(name)["data"]
    result = Comparison(
        bundled_models()[name], data, old.protocol.samples, list(old.values), seed=old.seed or 0, **old.options
    )
    if result.protocol.key != old.protocol.key:
        raise ZooError(f"{data} does not hold the pictures that {name} was scored against.")
    return result


def rows(names: list[str], pictures: Path) -> Iterator[list[str]]:
    for name in names:
        folder = bundled_models()[name]
        sampling = sampling_cost(zoo.load(folder))
        for old in read_metrics(folder).scores:
            new = comparison_for(name, old, pictures).scored()
            record(folder, new, sampling=sampling)
            yield from ([name, key, f"{old.values[key]:.4g}", f"{value:.4g}"] for key, value in new.values.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", choices=bundled_models(), help="default: all")
    parser.add_argument("--pictures", type=Path, default=Path())
    options = parser.parse_args()
    try:
        print_table(["Model", "Metric", "Was", "Is"], rows(options.names or list(bundled_models()), options.pictures))
    except ZooError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
