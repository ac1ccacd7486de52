"""The bidirectional GAN."""

from functools import cached_property

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo import losses
from zoo.methods.adversarial import Round
from zoo.methods.nsgan import NSGAN
from zoo.networks.conv import LEAK, ConvEncoder
from zoo.networks.reading import EncodingGenerator
from zoo.spec import Spec

HIDDEN = 256


class PairDiscriminator(nn.Module):
    """D(x, z). Beside a term for each alone, a product of their encodings tells whether they belong together."""

    def __init__(self, spec: Spec, width: int, z_dim: int) -> None:
        super().__init__()
        self.encode = ConvEncoder(spec, width)
        self.of_picture = nn.Linear(self.encode.features, 1 + HIDDEN)
        self.of_z = nn.Sequential(nn.Linear(z_dim, HIDDEN), nn.LeakyReLU(LEAK), nn.Linear(HIDDEN, 1 + HIDDEN))

    def forward(self, pictures: Tensor, z: Tensor) -> Tensor:
        x, z = self.of_picture(self.encode(pictures)).float(), self.of_z(z).float()
        return x[:, 0] + z[:, 0] + torch.linalg.vecdot(x[:, 1:], z[:, 1:]) / HIDDEN**0.5


class PairRound(Round):
    @cached_property
    def encoded(self) -> Tensor:
        return self.method.generator.reader(self.real.detach())

    @cached_property
    def real_logits(self) -> Tensor:
        return self.method.discriminator(self.shown_real, self.encoded)

    @cached_property
    def fake_logits(self) -> Tensor:
        return self.method.discriminator(self.shown_fake, self.z)


class BiGAN(NSGAN):
    """D tells (x, E(x)) from (G(z), z). G and E fool it together, which makes them inverses with no loss that says so.

    Departures from the paper: those of the non-saturating GAN.
    """

    name = "bigan"
    paper = "Donahue et al. 2017, Adversarial Feature Learning, arXiv:1605.09782"
    batch_type = PairRound

    class Settings(NSGAN.Settings):
        z_dim: int = Field(32, ge=1, description="length of z")
        lr: float = Field(5e-4, gt=0, description="the generator's and the encoder's learning rate")

    def build_generator(self) -> EncodingGenerator:
        return EncodingGenerator(self.spec, **self.generator_arguments, reader_width=self.settings.d_width)

    def build_discriminator(self) -> nn.Module:
        return PairDiscriminator(self.spec, self.settings.d_width, self.settings.z_dim)

    def generator_loss(self, game: Round) -> Tensor:
        """D's loss with the two kinds of pair swapped."""
        return losses.logistic(game.fake_logits, game.real_logits)
