"""Fine-tuning recipes beside each other and beside training from scratch: the table and the grid of the docs.

    python -m benchmarks.finetuning RUNS twemoji.zip daisies.zip

Runs go two at a time, on one thread each. The same command resumes them.
"""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

import zoo
from benchmarks.tables import print_table
from zoo import storage
from zoo.pictures.arrays import write_npz
from zoo.pictures.saving import grid
from zoo.pictures.tensors import to_pixels

SOURCE, SIZE, MINUTES, FEW, SAMPLES = "auto.cifar10", 64, 2.5, 100, 256
RECIPES = ("loosened", "projected", "diffaugment", "ada", "frozen", "scratch")
SHOWN, MARGIN, HEADING, GAP = 4, 80, 16, 8


def prepared(data: Path, runs: Path) -> dict[str, tuple[Path, Path]]:
    """By column: the pictures to train on, and those to score against, which are the same for both columns."""
    pictures = zoo.data.PictureData(data, size=SIZE).pictures
    parts = {"few": pictures.spread(FEW), "reference": pictures.spread(SAMPLES)}
    few, reference = paths = [runs / f"{data.stem}-{name}.npz" for name in parts]
    for path, part in zip(paths, parts.values(), strict=True):
        write_npz(path, images=part.images)
    return {f"{FEW} {data.stem}": (few, reference), f"{len(pictures)} {data.stem}": (data, reference)}


def measured(recipe: str, data: Path, reference: Path, run: Path) -> float:
    torch.set_num_threads(1)
    if not (run / "result.json").exists():
        options = {"out": run, "size": SIZE, "minutes": MINUTES}
        zoo.train("auto", data, **options) if recipe == "scratch" else zoo.finetune(
            SOURCE, data, recipe=recipe, **options
        )
        storage.write_json(run / "result.json", zoo.evaluate(run, reference, SAMPLES, "fd-dinov2"))
    return json.loads((run / "result.json").read_text())["fd-dinov2"]


def draw(runs: Path, columns: list[str]) -> Image.Image:
    width, height = SHOWN * (SIZE + 2) + GAP, SIZE + 2
    sheet = Image.new("RGB", (MARGIN + len(columns) * width - GAP, HEADING + len(RECIPES) * height), "white")
    pen = ImageDraw.Draw(sheet)
    for row, recipe in enumerate(RECIPES):
        pen.text((2, HEADING + row * height + SIZE // 2 - 6), recipe, "black")
        for place, column in enumerate(columns):
            pen.text((MARGIN + place * width, 2), column, "black")
            samples = grid(to_pixels(zoo.load(runs / column / recipe).sample(SHOWN)), SHOWN)
            sheet.paste(Image.fromarray(np.squeeze(samples)), (MARGIN + place * width, HEADING + row * height))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    options = parser.parse_args()
    columns = {name: pair for data in options.data for name, pair in prepared(data, options.runs).items()}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        scores = {
            recipe: [
                pool.submit(measured, recipe, *pair, options.runs / name / recipe) for name, pair in columns.items()
            ]
            for recipe in RECIPES
        }
        rows = [[recipe, *(f"{score.result():.0f}" for score in row)] for recipe, row in scores.items()]
    print_table(["Recipe", *columns], rows)
    draw(options.runs, list(columns)).save(options.runs / "finetuning.png")


if __name__ == "__main__":
    main()
