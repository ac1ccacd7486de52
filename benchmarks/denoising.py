"""The five denoising methods at their defaults on Fashion-MNIST: the table of the docs.

    python -m benchmarks.denoising RUNS

It runs on one thread. The same command resumes it.
"""

import argparse
from pathlib import Path

import torch

import zoo
from benchmarks.tables import print_table
from zoo.models.records import read_metrics

MINUTES = {"ddpm": 6, "distillation": 3, "latent-diffusion": 6, "flow-matching": 6, "consistency": 10}
METRICS = ("fd-resnet18", "precision-resnet18", "recall-resnet18")


def row(name: str, model: Path, **options: int) -> list[str]:
    result, metrics = zoo.evaluate(model, "fashion:test", metrics=METRICS, **options), read_metrics(model)
    distance, *shares = (result[metric] for metric in METRICS)
    seconds = "" if options else f"{10_000 * metrics.sampling.seconds_per_picture:.0f}"
    costs = [f"{metrics.training.seconds / 60:.0f}", str(result["evaluations"]), seconds]
    return [name, *costs, f"{distance:.1f}", *(f"{share:.2f}" for share in shares)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    runs = parser.parse_args().runs
    torch.set_num_threads(1)
    models: dict[str, Path] = {}
    for name, minutes in MINUTES.items():
        teacher = models["ddpm"] if name == "distillation" else None
        models[name] = zoo.train(name, "fashion", out=runs / name, minutes=minutes, teacher=teacher)
    rows = [*(row(name, model) for name, model in models.items()), row("ddpm at 4 steps", models["ddpm"], steps=4)]
    print_table(["Method", "Minutes", "Evaluations", "Seconds for 10,000", *METRICS], rows)


if __name__ == "__main__":
    main()
