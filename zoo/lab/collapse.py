"""How many modes of a mixture each method finds."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from lightning import Trainer
from matplotlib.figure import Figure
from torch import Tensor

from zoo.console import progress
from zoo.lab.toys import Finding, on_points
from zoo.training.callbacks import Budget
from zoo.training.run import quiet_lightning

DEFAULT_METHODS = ("gan", "nsgan", "wgan", "wgan-gp")
SEEDS, STEPS, BATCH, SAMPLES = 3, 1200, 128, 2500
DEVIATION = 0.02
GOOD_DEVIATIONS = 3  # a sample is good this close to a mode
FAIR_SHARE = 0.2  # a mode is covered with this much of its due in good samples
WAVES = 32  # without them, a short run's critic is too smooth to see single modes
SILENT: dict[str, Any] = dict.fromkeys(
    ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
)
SETTINGS: dict[str, dict[str, Any]] = {
    "wgan": {"clip": 0.1, "d_lr_ratio": 1},
    "wgan-gp": {"penalty_weight": 0.1},
    "r3gan": {"gamma": 0.3, "gamma_fall": 30},
    "consistency": {"steps_per_interval": 10},
}

_ANGLES, _ROW = torch.arange(8) * math.pi / 4, torch.linspace(-0.8, 0.8, 5)
MIXTURES = {"ring": 0.8 * torch.stack([_ANGLES.cos(), _ANGLES.sin()], 1), "grid": torch.cartesian_prod(_ROW, _ROW)}


def coverage(points: Tensor, modes: Tensor) -> tuple[int, float]:
    """Modes covered, and the share of good samples."""
    distance, nearest = torch.cdist(points, modes).min(1)
    good = nearest[distance < GOOD_DEVIATIONS * DEVIATION]
    due = len(points) / len(modes)
    return int((good.bincount(minlength=len(modes)) >= FAIR_SHARE * due).sum()), len(good) / len(points)


def samples(
    name: str, modes: Tensor, steps: int = STEPS, options: dict[str, Any] | None = None, **settings: Any
) -> Tensor:
    torch.default_generator.manual_seed(int(torch.randint(2**31, ())))
    method = on_points(name, 2, waves=WAVES, lr=4e-3, **SETTINGS.get(name, {}) | settings)
    real = modes[torch.randint(len(modes), (steps, BATCH))] + DEVIATION * torch.randn(steps, BATCH, 2)
    with quiet_lightning():
        trainer = Trainer(accelerator="cpu", **SILENT, max_epochs=1, callbacks=[Budget(kimg=steps * BATCH / 1000)])
        trainer.fit(method, iter(real[..., None, None]))
    return method.averaged().sample(SAMPLES, **options or {}).flatten(1)


def mode_collapse(figure: Figure, methods: Sequence[str] = DEFAULT_METHODS) -> list[Finding]:
    for name in methods:
        on_points(name, 2)  # refuses an unknown one before any trains
    figure.set_size_inches(2.25 * len(methods), 4.8)
    panels, findings = iter(figure.subplots(len(MIXTURES), len(methods), squeeze=False).flat), []
    with progress("Training", len(MIXTURES) * len(methods), unit=" methods") as bar:
        for mixture, modes in MIXTURES.items():
            for name in methods:
                runs = [samples(name, modes) for _ in range(SEEDS)]
                covered, good = torch.tensor([coverage(points, modes) for points in runs]).mean(0).tolist()
                findings += [
                    Finding(f"{mixture}, {name}: modes covered", covered, len(modes)),
                    Finding(f"{mixture}, {name}: share of good samples", good, 1 - math.exp(-(GOOD_DEVIATIONS**2) / 2)),
                ]
                axes = next(panels)
                axes.plot(*modes.T, "ko", fillstyle="none", markersize=9, alpha=0.4)
                axes.plot(*runs[0].T, "C3.", markersize=1, alpha=0.4)
                axes.set(title=name, xlim=(-1, 1), ylim=(-1, 1), xticks=[], yticks=[], aspect=1)
                bar.update()
    return findings
