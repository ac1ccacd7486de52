"""Experiments on the theory of GANs, run on the zoo's own losses and methods."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from matplotlib.figure import Figure

from zoo import storage
from zoo.errors import ZooError, unknown
from zoo.lab import collapse, critics, dynamics
from zoo.lab.toys import Finding
from zoo.networks.noise import checked_seed

EXPERIMENTS: dict[str, Callable[..., list[Finding]]] = {
    "optimal-discriminator": critics.optimal_discriminator,
    "oscillation": dynamics.oscillation,
    "vanishing-gradient": critics.vanishing_gradient,
    "parallel-lines": critics.parallel_lines,
    "clipping": critics.clipping,
    "mode-collapse": collapse.mode_collapse,
}
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def run(name: str, out: storage.StrPath, seed: int = 0, methods: str | Sequence[str] | None = None) -> list[Finding]:
    """Run an experiment, write its plot to `out`, and return what was measured beside what was predicted."""
    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    if methods and name != "mode-collapse":
        raise ZooError("Only mode-collapse compares methods of your choice. Leave out --methods.")
    if Path(out).suffix.lower() not in PLOT_SUFFIXES:
        raise ZooError(f"Cannot write a plot as {out}. End it in {', '.join(PLOT_SUFFIXES)}.")
    names = [part.strip() for part in methods.split(",")] if isinstance(methods, str) else methods
    figure = Figure(figsize=(9, 3.4), dpi=90, layout="constrained")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(checked_seed(seed))
        findings = EXPERIMENTS[name](figure, *([names] if names else []))
    with storage.atomic(Path(out).expanduser()) as partial:
        figure.savefig(partial)
    return findings
