"""A sampler is one step from a level to a lower one. Each works on every path."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from zoo.networks.denoising.denoiser import Estimate
from zoo.networks.denoising.paths import Level, Path

LANGEVIN_RATE = 0.05

SamplerName = Literal["ddim", "euler", "heun", "ancestral", "langevin", "renoise"]
Predict = Callable[[Tensor, Level], Estimate]
Fresh = Callable[[], Tensor]  # new standard normal noise


def ddim(predict: Predict, x: Tensor, here: Level, there: Level, fresh: Fresh) -> Tensor:
    """Song et al. 2021, arXiv:2010.02502, equation 12 with η = 0. On the straight path this is Euler's method."""
    return there.mixed(*predict(x, here))


def heun(predict: Predict, x: Tensor, here: Level, there: Level, fresh: Fresh) -> Tensor:
    """dx = x̂ dα + ε̂ dσ, with the mean of the estimates at both ends of an Euler step."""
    first = predict(x, here)
    second = predict(there.mixed(*first), there)
    change = Level(there.signal - here.signal, there.noise - here.noise)
    return x + (change.mixed(*first) + change.mixed(*second)) / 2


def ancestral(predict: Predict, x: Tensor, here: Level, there: Level, fresh: Fresh) -> Tensor:
    """A draw from q(x_s | x_t, x̂): Ho et al. 2020, arXiv:2006.11239, equation 6."""
    picture, noise = predict(x, here)
    kept = there.noise * here.signal / (here.noise * there.signal)
    return there.mixed(picture, kept * noise + (1 - kept**2).sqrt() * fresh())


def langevin(predict: Predict, x: Tensor, here: Level, there: Level, fresh: Fresh) -> Tensor:
    """An ancestral step, then a Langevin step along the score -ε̂/σ (Song et al. 2021, arXiv:2011.13456).

    The step's size follows σ², not the norms of a batch, on which a picture must not depend.
    """
    x = ancestral(predict, x, here, there, fresh)
    score, size = -predict(x, there).noise / there.noise, LANGEVIN_RATE * there.noise**2
    return x + size * score + (2 * size).sqrt() * fresh()


def renoise(predict: Predict, x: Tensor, here: Level, there: Level, fresh: Fresh) -> Tensor:
    """All the way to a picture, and back with new noise: Song et al. 2023, arXiv:2303.01469, algorithm 1."""
    return there.mixed(predict(x, here).picture, fresh())


class Sampler(NamedTuple):
    step: Callable[[Predict, Tensor, Level, Level, Fresh], Tensor]
    evaluations_per_step: int = 1

    def evaluations(self, steps: int) -> int:
        return self.evaluations_per_step * (steps - 1) + 1

    def run(self, predict: Predict, path: Path, steps: int, start: Tensor, fresh: Fresh) -> Tensor:
        """From the standard normal `start`, by equal steps of t. The last step is to the estimated picture."""
        levels = [path.at(t) for t in torch.linspace(1, 0, steps + 1, device=start.device)[:-1]]
        x = levels[0].noise * start
        for here, there in pairwise(levels):
            x = self.step(predict, x, here, there, fresh)
        return predict(x, levels[-1]).picture


SAMPLERS: dict[SamplerName, Sampler] = {
    "ddim": Sampler(ddim),
    "euler": Sampler(ddim),
    "heun": Sampler(heun, 2),
    "ancestral": Sampler(ancestral),
    "langevin": Sampler(langevin, 2),
    "renoise": Sampler(renoise),
}


def clipped(estimate: Estimate, x: Tensor, level: Level) -> Estimate:
    """The picture within [-1, 1], and the noise that then remains."""
    picture = estimate.picture.clamp(-1, 1)
    return Estimate(picture, (x - level.signal * picture) / level.noise)
