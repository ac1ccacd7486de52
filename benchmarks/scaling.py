"""Time and peak memory with ten times the pictures, samples or classes. Each job has a process of its own.

python -m benchmarks.scaling [WORD ...]

With words, only the jobs that have one of them in their name run.
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.tables import print_table

SIDE = 32
BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024
ZOO = [sys.executable, "-m", "zoo"]
# Features of Inception's size are held, and a part of each is compared: distances take the same room, and less time.
NEIGHBOURS = """import sys, torch
from zoo.evaluation.statistics import precision_and_recall
precision_and_recall(*torch.rand(2, int(sys.argv[1]), 2048)[..., :64])"""


def zipped(count: int, classes: int = 1) -> str:
    """Noise, in a folder per class."""
    path, random = Path(f"{count}-{classes}.zip"), np.random.default_rng(0)
    if not path.exists():
        with zipfile.ZipFile(path, "w") as archive:
            for index in range(count):
                with archive.open(f"{index % classes}/{index}.png", "w") as file:
                    Image.fromarray(random.integers(0, 256, (SIDE, SIDE, 3), np.uint8)).save(file, "PNG")
    return str(path)


def training(method: str, data: str) -> list[str]:
    return [*ZOO, "train", method, "--data", data, "--kimg", "1", "--out", Path(data).stem]


def tuning(model: str, data: str) -> list[str]:
    return [*ZOO, "finetune", model, "--data", data, "--kimg", "0.2", "--out", f"tuned-{Path(data).stem}"]


def labelled(count: int, seed: int) -> str:
    images = np.random.default_rng(seed).integers(0, 256, (count, 28, 28, 1), np.uint8)
    np.savez(path := f"{count}-{seed}.npz", images=images, labels=np.arange(count) % 10)
    return path


def showing(command: str, model: str, count: int) -> list[str]:
    data = [] if command == "levels" else ["--data", zipped(count)]
    return [*ZOO, command, model, *data, "-n", str(count), "--out", "x.png"]


JOBS: dict[str, tuple[int, Callable[[int], list[str]]]] = {
    "`zoo sample`, samples": (2000, lambda n: [*ZOO, "sample", "cgan.fashion", "-n", str(n), "--out", "x.npz"]),
    "`zoo data`, files": (3000, lambda n: [*ZOO, "data", zipped(n)]),
    "`zoo train` for 1 kimg, files": (3000, lambda n: training("nsgan", zipped(n))),
    "the same, classes": (100, lambda n: training("cgan", zipped(3000, n))),
    "`zoo copies`, files": (3000, lambda n: [*ZOO, "copies", "auto.cifar10", "--data", zipped(n)]),
    "`zoo finetune` for 0.2 kimg, files": (3000, lambda n: tuning("cgan.fashion", zipped(n))),
    "`zoo evaluate` by ResNet-18, a side": (
        200,
        lambda n: [*ZOO, "evaluate", zipped(n), "--data", zipped(n), "--backbone", "resnet18"],
    ),
    "`zoo classify`, files": (3000, lambda n: [*ZOO, "classify", "infogan.mnist", "--data", zipped(n)]),
    "`zoo encode`, files": (3000, lambda n: [*ZOO, "encode", "bigan.mnist", "--data", zipped(n), "--out", "x.npz"]),
    "`zoo probe`, pictures a side": (
        1000,
        lambda n: [*ZOO, "probe", "bigan.mnist", "--data", labelled(n, 0), "--fit", labelled(n, 1)],
    ),
    **{
        f"`zoo {command}`, pictures": (10, partial(showing, command, *words))
        for command, *words in (
            ("reconstruct", "bigan.mnist"),
            ("refine", "lapgan.cifar10"),
            ("levels", "lapgan.cifar10"),
        )
    },
    "precision and recall, features a side": (5000, lambda n: [sys.executable, "-c", NEIGHBOURS, str(n)]),
}


def measured(command: list[str]) -> tuple[str, str]:
    """Seconds and GB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss * BYTES_PER_UNIT / 1e9:.2f}"


def row(job: str) -> list[str]:
    count, command = JOBS[job]
    results = zip(*(measured(command(n)) for n in (count, 10 * count)), strict=True)
    return [job, f"{count:,} to {10 * count:,}", *map(" to ".join, results)]


if __name__ == "__main__":
    chosen = [job for job in JOBS if any(word in job for word in sys.argv[1:] or [""])]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["ZOO_HOME"] = folder
        print_table(["Job", "Count", "Seconds", "Peak GB"], map(row, chosen))
