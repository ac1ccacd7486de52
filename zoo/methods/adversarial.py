"""What two-player methods share: a discriminator, Adam, and one set of forward passes per step."""

from functools import cached_property
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.methods.base import Batch, Method
from zoo.networks.conv import MAX_WIDTH, ConvDiscriminator, ConvGenerator
from zoo.networks.generator import LatentGenerator
from zoo.spec import Spec

Beta = Annotated[float, Field(ge=0, lt=1)]


class Round(Batch):
    """One round of the game. Each pass is made on first use; the fakes take the labels of the real pictures."""

    @cached_property
    def z(self) -> Tensor:
        return torch.randn(len(self.real), self.method.generator.z_dim, device=self.real.device)

    @cached_property
    def fake(self) -> Tensor:
        return self.method.generator(self.z, self.labels)

    @cached_property
    def real_logits(self) -> Tensor:
        return self.logits(self.real.requires_grad_())  # for penalties; it costs nothing while none asks

    @cached_property
    def fake_logits(self) -> Tensor:
        return self.logits(self.fake)

    def logits(self, pictures: Tensor) -> Tensor:
        return self.method.discriminator(pictures, self.labels).float()

    def end_turn(self) -> None:
        """The fakes are kept for the whole step, so the generator takes the last turn."""
        for judged in ("real_logits", "fake_logits"):
            vars(self).pop(judged, None)


class GAN(Method):
    batch_type = Round

    class Settings(Method.Settings):
        z_dim: int = Field(64, ge=1, description="length of z")
        width: int = Field(32, ge=1, le=MAX_WIDTH, description="channels of the generator's finest layer")
        d_width: int = Field(32, ge=1, le=MAX_WIDTH, description="the same for the discriminator")
        lr: float = Field(2e-3, gt=0, description="the generator's learning rate")
        d_lr_ratio: float = Field(1.0, gt=0, description="the discriminator's learning rate over the generator's")
        betas: tuple[Beta, Beta] = Field((0.0, 0.99), description="Adam's decay rates")

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__(spec, **settings)
        self.discriminator = self.build_discriminator()

    def build_generator(self) -> LatentGenerator:
        return ConvGenerator(self.spec, z_dim=self.settings.z_dim, width=self.settings.width)

    def build_discriminator(self) -> nn.Module:
        return ConvDiscriminator(self.spec, self.settings.d_width)

    def adams(self) -> tuple[torch.optim.Adam, torch.optim.Adam]:
        """The generator's optimiser and the discriminator's."""
        lr, betas = self.settings.lr, self.settings.betas
        return (
            torch.optim.Adam(self.generator.parameters(), lr, betas, fused=True),
            torch.optim.Adam(self.discriminator.parameters(), lr * self.settings.d_lr_ratio, betas, fused=True),
        )
