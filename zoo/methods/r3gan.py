"""R3GAN."""

import math
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import softplus

from zoo import losses
from zoo.methods.adversarial import GAN, Round, relative_confidence
from zoo.methods.base import Beta, OptionallyConditional, Phase
from zoo.networks import r3gan
from zoo.spec import Spec


class R3GAN(OptionallyConditional, GAN):
    """D minimises sp(D(G(z)) - D(x)) + γ/2 (R1 + R2), and G minimises sp(D(x) - D(G(z))), where sp is softplus.

    Over the budget, γ falls and Adam's second decay rate rises, each along a cosine.

    Departures from the paper: G learns from the fakes that D has just seen; the penalties may be lazy; the learning
    rate falls as for every method here; and augmentation is adaptive, if it is asked for.
    """

    name = "r3gan"
    paper = r3gan.PAPER
    confidence = staticmethod(relative_confidence)
    gamma: Tensor

    class Settings(OptionallyConditional.Settings, GAN.Settings):
        width: int = Field(16, ge=1, le=1024, description="channels of the generator at 32 pixels")
        d_width: int = Field(16, ge=1, le=1024, description="the same for the discriminator")
        layout: r3gan.GeneratorLayout = Field(r3gan.GeneratorLayout(), description="the rest of the generator")
        d_layout: r3gan.Layout = Field(r3gan.Layout(), description="the rest of the discriminator")
        gamma: float | None = Field(None, gt=0, description="weight of R1 and R2 at the start; by default by the size")
        gamma_fall: float = Field(10.0, ge=1, description="the factor by which it falls")
        penalty_every: int = Field(1, ge=1, description="steps between penalties")
        first_beta: Beta = Field(0.9, description="Adam's second decay rate at the start")

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__(spec, **settings)
        # The paper starts at 0.05 for 32 pixels, 1 to 2 for 64 and 150 for 256.
        area = self.spec.height * self.spec.width / 32**2
        self.first_gamma = self.settings.gamma or 0.05 * area * min(max(area, 1), 48)
        self.register_buffer("gamma", torch.tensor(self.first_gamma), persistent=False)

    def build_generator(self) -> r3gan.R3Generator:
        return r3gan.R3Generator(self.spec, **self.generator_arguments, **dict(self.settings.layout))

    def build_discriminator(self) -> nn.Module:
        return r3gan.R3Discriminator(self.spec, self.settings.d_width, self.settings.d_layout)

    def build_phases(self) -> list[Phase]:
        g, d = self.players()
        return [
            Phase("discriminator", self.discriminator_loss, d),
            Phase("penalty", self.penalty, d, every=self.settings.penalty_every),
            Phase("generator", self.generator_loss, g, turn=1),
        ]

    def before_step(self) -> None:
        super().before_step()
        settings, left = self.settings, (1 + math.cos(math.pi * self.clock.progress)) / 2
        self.gamma.fill_(self.first_gamma * (left + (1 - left) / settings.gamma_fall))
        for phase in self.phases:
            for group in phase.optimiser.param_groups:
                group["betas"] = (settings.betas[0], left * settings.first_beta + (1 - left) * settings.betas[1])

    def generator_loss(self, game: Round) -> Tensor:
        with torch.no_grad():
            real_logits = game.real_logits
        return softplus(real_logits - game.fake_logits).mean()

    def discriminator_loss(self, game: Round) -> Tensor:
        return softplus(game.fake_logits - game.real_logits).mean()

    def penalty(self, game: Round) -> Tensor:
        """γ/2 (E ‖∇D(x)‖² + E ‖∇D(G(z))‖²), scaled up for the steps that it skips."""
        r1 = losses.zero_centred_penalty(game.real_logits, game.real)
        r2 = losses.zero_centred_penalty(game.fake_logits, game.fake)
        return self.gamma * self.settings.penalty_every * self.clock.caution * (r1 + r2)
