"""StyleGANs of the published sizes, with random weights, beside plain implementations that give the same pixels."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from benchmarks.baselines import stylegan as plain
from benchmarks.speed.timing import DEVICE, Row, in_turns
from zoo.networks.noise import Noise
from zoo.networks.styles.generator import StyleGenerator
from zoo.networks.styles.stylegan2 import StyleGAN2Generator
from zoo.networks.styles.stylegan3 import StyleGAN3Generator
from zoo.spec import Spec

SHARED = {"z_dim": 512, "clamp": 256}
SECOND_WIDTHS = {256: [512, 512, 512, 512, 256, 128, 64], 1024: [512, 512, 512, 512, 512, 256, 128, 64, 32]}
THIRD_WIDTHS = [*[512] * 7, 362, 256, 181, 128, 91, 64, 64]
TOLERANCE = 1e-4


def second(side: int) -> StyleGAN2Generator:
    spec = Spec(channels=3, height=side, width=side)
    return StyleGAN2Generator(spec, widths=SECOND_WIDTHS[side], mapping_layers=8, **SHARED)


def third(radial: bool) -> StyleGAN3Generator:
    layout = {"layers": 14, "critical_layers": 2, "margin": 10, "widths": [width << radial for width in THIRD_WIDTHS]}
    return StyleGAN3Generator(Spec(channels=3, height=256, width=256), radial=radial, **layout, **SHARED)


def compared(job: str, generator: StyleGenerator, synthesis: Callable, target: float, rounds: int) -> Row:
    """The plain implementation is timed one picture at a time and on all at once, and its better time counts."""
    generator.to(DEVICE).eval()
    count = generator.block

    def ours() -> Tensor:
        return generator.sample(count, constant_noise=True)

    def theirs(batch: int) -> Tensor:
        with generator.inference():
            styles = generator.mapping(generator.latents(Noise(0, 0, count, DEVICE), 1))
            return torch.cat([synthesis(generator, part) for part in styles.split(batch)]).clamp(-1, 1)

    assert (ours() - theirs(1)).abs().max() < TOLERANCE
    jobs = [lambda batch=batch: theirs(batch) for batch in {1, count}]
    mine, *others = ([each / count for each in times] for times in in_turns(rounds, ours, *jobs))
    return Row(f"{job}, per picture", "a plain implementation", target, mine, min(others, key=sum))


def second_rows(rounds: int) -> Iterator[Row]:
    for side in SECOND_WIDTHS:
        yield compared(f"StyleGAN2 at {side}", second(side), plain.stylegan2, 2, rounds)


def third_rows(rounds: int) -> Iterator[Row]:
    for radial in (False, True):
        yield compared(f"StyleGAN3-{'TR'[radial]} at 256", third(radial), plain.stylegan3, 3, rounds)
