"""StyleGAN2, with adaptive discriminator augmentation."""

import math
from functools import cached_property
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo import losses
from zoo.methods.adversarial import Augmentation, Round
from zoo.methods.base import OptionallyConditional, Phase
from zoo.methods.nsgan import NSGAN
from zoo.networks.running import RunningMean
from zoo.networks.styles import discriminator, stylegan2
from zoo.networks.styles.generator import StyleGenerator
from zoo.spec import Spec

PATH_LENGTH_RATE = 0.01


class StyleRound(Round):
    @cached_property
    def fake(self) -> Tensor:
        """With the probability `mixing`, a second z gives a picture's styles from a random layer on."""
        generator, mixing = self.method.generator, self.method.settings.mixing
        w = generator.mapping(self.z, self.labels)
        if mixing:
            chance, place = torch.rand(2, len(w), 1, 1, device=w.device)
            later = torch.arange(w.shape[1], device=w.device)[:, None] > place * (w.shape[1] - 1)
            w = torch.where(later & (chance < mixing), generator.mapping(torch.randn_like(self.z), self.labels), w)
        return generator.synthesis(w)


class StyleGAN2(OptionallyConditional, NSGAN):
    """The non-saturating game with a lazy R1, between a style-based generator and a residual discriminator.

    Departures from the paper: G learns from the fakes that D has just seen; a lazy penalty joins its step's main loss
    instead of taking a step of its own; and truncation pulls towards the mean of the picture's class.
    """

    name = "stylegan2"
    paper = stylegan2.PAPER
    batch_type = StyleRound
    generator: StyleGenerator

    class Settings(OptionallyConditional.Settings, NSGAN.Settings):
        width: int = Field(16, ge=1, le=1024, description="channels of the generator at 32 pixels")
        d_width: int = Field(16, ge=1, le=1024, description="the same for the discriminator")
        layout: stylegan2.Layout = Field(stylegan2.Layout(), description="the rest of the generator")
        d_layout: discriminator.Layout = Field(discriminator.Layout(), description="the rest of the discriminator")
        lr: float = Field(1e-2, gt=0, description="the generator's learning rate")
        r1_gamma: float | None = Field(None, ge=0, description="weight of R1; by default by the size")  # type: ignore[assignment]
        r1_every: int = Field(16, ge=1, description="steps between R1 penalties")
        augment: Augmentation = Field("ada", description="of what the discriminator sees")
        mixing: float = Field(0.0, ge=0, le=1, description="share of fakes that mix two styles")
        path_weight: float = Field(0.0, ge=0, description="weight of the path length penalty")
        path_every: int = Field(4, ge=1, description="steps between path length penalties")

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__(spec, **settings)
        self.transient["path_length"] = RunningMean(0.0, PATH_LENGTH_RATE)

    def build_generator(self) -> StyleGenerator:
        return stylegan2.StyleGAN2Generator(self.spec, **self.generator_arguments, **dict(self.settings.layout))

    def build_discriminator(self) -> nn.Module:
        return discriminator.StyleDiscriminator(self.spec, self.settings.d_width, self.settings.d_layout)

    def build_phases(self) -> list[Phase]:
        *judging, drawing = super().build_phases()
        path = Phase("path length", self.path_penalty, drawing.optimiser, self.settings.path_every, drawing.turn)
        return [*judging, drawing, *([path] if self.settings.path_weight else [])]

    @property
    def smallest_part(self) -> int:
        """Alone, a picture has no deviation for the discriminator to read."""
        return min(self.settings.d_layout.deviation_group, 4) if self.settings.d_layout.deviation_channels else 1

    @property
    def r1_gamma(self) -> float:
        """The paper's rule of thumb, with a floor: below it, small networks spend a short run on false textures."""
        return self.settings.r1_gamma or max(0.0002 * self.spec.height * self.spec.width / self.batch_size, 0.3)

    def path_penalty(self, game: Round) -> Tensor:
        """E (‖Jᵀy‖ - a)², for the Jacobian J of a picture by its styles, random pictures y, and the running mean a."""
        half = game[: math.ceil(len(game.real) / 2)]
        w = self.generator.mapping(half.z, half.labels)  # type: ignore[attr-defined]
        pictures = self.generator.synthesis(w)
        projections = pictures * torch.randn_like(pictures) / math.sqrt(self.spec.height * self.spec.width)
        lengths = losses.slopes(projections, w).norm(dim=1) / math.sqrt(w.shape[1])
        mean = self.transient["path_length"]
        mean.update(lengths.mean())  # type: ignore[operator]
        return self.settings.path_weight * self.settings.path_every * (lengths - mean.value).square().mean()
