"""What denoising methods share: one generator, noisy pictures, and labels that are sometimes withheld."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.optim import Optimizer

from zoo.methods.base import Batch, Beta, Method, OptionallyConditional, Phase
from zoo.networks.conv import MAX_WIDTH
from zoo.networks.denoising.denoiser import Denoiser, Estimate
from zoo.networks.denoising.generator import MOST_BLOCKS, DenoisingGenerator, SamplerChoice, Steps
from zoo.networks.denoising.paths import Level, PathName


class Lesson(Batch):
    """Each picture's own noise and time. All passes of a step see the same."""

    @cached_property
    def clean(self) -> Tensor:
        return self.real

    @cached_property
    def noise(self) -> Tensor:
        return torch.randn(*self.clean.shape, device=self.real.device)

    @cached_property
    def uniform(self) -> Tensor:
        """(N, 1, 1, 1), from 0 to 1: what a method turns into a level."""
        return torch.rand(len(self.real), 1, 1, 1, device=self.real.device)

    @cached_property
    def told(self) -> Tensor:
        """Guidance needs the estimate without a label too."""
        return torch.rand(len(self.real), device=self.real.device) >= self.method.settings.label_dropout

    def estimate(self, denoiser: Denoiser, level: Level, x: Tensor | None = None) -> Estimate:
        """Of `x`, which by default is the clean pictures with their noise."""
        return denoiser(level.mixed(self.clean, self.noise) if x is None else x, level, self.labels, self.told)


class Denoising(OptionallyConditional, Method):
    """A paper supplies its path and its `loss`."""

    path: ClassVar[PathName]
    batch_type: ClassVar[type[Batch]] = Lesson
    generator_type: ClassVar[type[DenoisingGenerator]] = DenoisingGenerator
    generator: DenoisingGenerator

    class Settings(OptionallyConditional.Settings, Method.Settings):
        width: int = Field(32, ge=1, le=MAX_WIDTH, description="channels of the U-Net's finest level")
        blocks: int = Field(1, ge=1, le=MOST_BLOCKS, description="residual blocks at each level, on each way")
        lr: float = Field(3e-3, gt=0, description="the learning rate")
        betas: tuple[Beta, Beta] = Field((0.9, 0.99), description="Adam's decay rates")
        warmup_steps: int = Field(50, ge=0)
        label_dropout: float = Field(0.1, gt=0, lt=1, description="share of labels that are withheld, for guidance")
        steps: Steps = Field(32, description="the released model's default")
        sampler: SamplerChoice = Field("ddim", description="the released model's default")

    def loss(self, lesson: Any) -> Tensor:
        raise NotImplementedError

    def build_generator(self) -> DenoisingGenerator:
        arguments = self.settings.model_dump(include=set(self.generator_type.Arguments.model_fields))
        return self.generator_type(self.spec, path=self.path, **arguments)

    def build_optimiser(self, weights: Iterable[Tensor], lr_ratio: float = 1) -> Optimizer:
        return torch.optim.Adam(weights, lr_ratio * self.settings.lr, self.settings.betas, fused=True)

    def build_phases(self) -> list[Phase]:
        return [Phase("generator", self.loss, self.build_optimiser(self.generator.parameters()))]
