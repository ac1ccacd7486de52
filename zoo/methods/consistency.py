"""Consistency training, with no teacher."""

import math

import torch
from pydantic import Field
from torch import Tensor

from zoo.methods.denoising import Denoising, Lesson
from zoo.networks.denoising.generator import SamplerChoice, Steps
from zoo.networks.denoising.paths import SIGMA_MAX, SIGMA_MIN, Level

RHO = 7
LOG_NOISE_MEAN, LOG_NOISE_DEVIATION = -1.1, 2.0
HUBER_FACTOR = 0.00054


class Consistency(Denoising):
    """f maps every point of a path from noise to the picture at its end. It is the identity at σ_min by construction,
    and learns to agree with itself at the next lower level, for the same picture and noise.

    Departures from the paper: no dropout; and the intervals start at 5, not 10, and double only as the steps of
    training do. What f learns spreads upward one interval at a time, so a short run with many of them learns little.
    """

    name = "consistency"
    paper = "Song and Dhariwal 2023, Improved Techniques for Training Consistency Models, arXiv:2310.14189"
    path = "exploding"

    class Settings(Denoising.Settings):
        steps: Steps = 2
        sampler: SamplerChoice = "renoise"
        first_intervals: Steps = Field(5, description="between noise levels, at the start")
        last_intervals: Steps = Field(1280, description="the most that they double to")
        steps_per_interval: int = Field(200, ge=1, description="of training, that a doubling waits for")

    @property
    def intervals(self) -> int:
        """N(k) - 1 of the paper."""
        earned = self.clock.steps // (self.settings.steps_per_interval * self.settings.first_intervals)
        return min(self.settings.first_intervals << max(earned.bit_length() - 1, 0), self.settings.last_intervals)

    @property
    def stage(self) -> int:
        return self.intervals

    def neighbours(self, uniform: Tensor) -> tuple[Tensor, Tensor]:
        """σ_i and σ_(i+1), as often as a log-normal σ falls between them."""
        roots = torch.linspace(SIGMA_MIN ** (1 / RHO), SIGMA_MAX ** (1 / RHO), self.intervals + 1, device=self.device)
        sigmas = roots**RHO
        below = torch.special.ndtr((sigmas.log() - LOG_NOISE_MEAN) / LOG_NOISE_DEVIATION)
        index = torch.bucketize(torch.lerp(below[0], below[-1], uniform), below[1:-1])
        return sigmas[index], sigmas[index + 1]

    def loss(self, lesson: Lesson) -> Tensor:
        """The pseudo-Huber distance, over σ_(i+1) - σ_i."""
        lower, higher = self.neighbours(lesson.uniform)

        def f(sigma: Tensor) -> Tensor:
            return lesson.estimate(self.generator.denoiser, Level(torch.ones_like(sigma), sigma)).picture

        # This pass comes first: after one without gradients, an autocast that caches hands it weights that have none.
        guess = f(higher)
        with torch.no_grad():
            target = f(lower)
        c = HUBER_FACTOR * math.sqrt(guess[0].numel())
        distance = ((guess - target).square().sum((1, 2, 3)) + c**2).sqrt() - c
        return (distance / (higher - lower).flatten()).mean()
