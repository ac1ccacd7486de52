"""The latent diffusion model."""

from functools import cached_property
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import l1_loss

from zoo import losses
from zoo.methods.base import Phase
from zoo.methods.ddpm import DDPM
from zoo.methods.denoising import Lesson
from zoo.methods.perception import PretrainedFeatures
from zoo.networks.conv import MAX_WIDTH, ConvDiscriminator
from zoo.networks.denoising.autoencoder import Encoder
from zoo.networks.denoising.generator import MOST_LATENT_CHANNELS, LatentDenoisingGenerator
from zoo.spec import Spec

PERCEPTUAL_STAGES = 2
ADVERSARY_WAITS = 0.3  # of the first stage, until there are reconstructions worth judging
ADVERSARY_RATE, ADVERSARY_BETAS = 1e-3, (0.5, 0.99)


class LatentLesson(Lesson):
    @cached_property
    def posterior(self) -> tuple[Tensor, Tensor]:
        return self.method.encoder(self.real)

    @cached_property
    def latents(self) -> Tensor:
        mean, deviation = self.posterior
        return mean + deviation * torch.randn(*mean.shape, device=mean.device)

    @cached_property
    def rebuilt(self) -> Tensor:
        return self.method.generator.decoder(self.latents)

    @cached_property
    def rebuilt_logits(self) -> Tensor:
        return self.method.discriminator(self.rebuilt).float()

    @cached_property
    def clean(self) -> Tensor:
        with torch.no_grad():
            return self.latents * self.method.generator.latent_scale


class LatentDiffusion(DDPM):
    """First an autoencoder with a slight KL term learns to rebuild pictures. Then a `ddpm` learns its latents.

    Departures from the paper: those of `ddpm`; ResNet-18's features stand in for LPIPS; and the adversarial term is
    logistic, on whole pictures, with a fixed weight.
    """

    name = "latent-diffusion"
    paper = "Rombach et al. 2022, High-Resolution Image Synthesis with Latent Diffusion Models, arXiv:2112.10752"
    batch_type = LatentLesson
    generator_type = LatentDenoisingGenerator
    generator: LatentDenoisingGenerator

    class Settings(DDPM.Settings):
        autoencoder_share: float = Field(0.3, gt=0, lt=1, description="of the budget, for the first stage")
        autoencoder_width: int = Field(24, ge=1, le=MAX_WIDTH, description="channels of its finest layers")
        latent_channels: int = Field(4, ge=1, le=MOST_LATENT_CHANNELS)
        d_width: int = Field(16, ge=1, le=MAX_WIDTH, description="channels of the discriminator's finest layer")
        kl_weight: float = Field(1e-3, ge=0)
        feature_weight: float = Field(0.5, ge=0, description="of the perceptual term")
        adversarial_weight: float = Field(0.02, ge=0)

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__(spec, **settings)
        self.encoder = Encoder(self.spec, self.settings.autoencoder_width, self.settings.latent_channels)
        self.discriminator = ConvDiscriminator(self.spec.unlabelled(), self.settings.d_width)
        self.features = PretrainedFeatures(self.spec, smallest_side=32, depth=PERCEPTUAL_STAGES)

    def setup(self, stage: str) -> None:
        if self.settings.feature_weight:
            self.features.fetch()

    @property
    def draws_from(self) -> float:
        return self.settings.autoencoder_share

    def build_phases(self) -> list[Phase]:
        switch = self.settings.autoencoder_share
        coding = self.build_optimiser([*self.encoder.parameters(), *self.generator.decoder.parameters()])
        judging = torch.optim.Adam(self.discriminator.parameters(), ADVERSARY_RATE, ADVERSARY_BETAS, fused=True)
        game: dict[str, Any] = {"start": ADVERSARY_WAITS * switch, "stop": switch}
        return [
            Phase("autoencoder", self.autoencoder_loss, coding, stop=switch),
            Phase("adversarial", self.adversarial_loss, coding, **game),
            Phase("discriminator", self.discriminator_loss, judging, **game),
            Phase("generator", self.loss, self.build_optimiser(self.generator.denoiser.parameters()), start=switch),
        ]

    def autoencoder_loss(self, lesson: LatentLesson) -> Tensor:
        mean, deviation = lesson.posterior
        divergence = ((mean.square() + deviation.square() - 1) / 2 - deviation.log()).mean()
        loss = l1_loss(lesson.rebuilt, lesson.real) + self.settings.kl_weight * divergence
        if self.settings.feature_weight:
            loss = loss + self.settings.feature_weight * self.features.distance(lesson.rebuilt, lesson.real)
        return loss

    def adversarial_loss(self, lesson: LatentLesson) -> Tensor:
        return self.settings.adversarial_weight * losses.non_saturating(lesson.rebuilt_logits)

    def discriminator_loss(self, lesson: LatentLesson) -> Tensor:
        return losses.logistic(self.discriminator(lesson.real).float(), lesson.rebuilt_logits)

    def observe(self, batch: LatentLesson) -> None:
        if self.progress < self.settings.autoencoder_share:
            self.generator.latent_size.update(batch.latents.square().mean().sqrt())
