"""InfoGAN."""

import math
from typing import Any

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from zoo.augment.warp import jittered
from zoo.methods.shared_trunk import SharedTrunkGAN
from zoo.networks.reading import CodedGenerator


class InfoGAN(SharedTrunkGAN):
    """G and Q minimise V(D, G) - λ L_I, where L_I = E log Q(c | G(z, c)) + H(c) bounds the information in the codes.

    Departures from the paper: those of the non-saturating GAN; Q's Gaussian has a fixed variance; the codes are
    scaled up beside the noise, so that they take the largest differences between pictures; and Q reads the category
    from a jittered picture, so that G cannot hide it in faint marks. Jitter only loses information, so L_I is
    still a lower bound.
    """

    name = "infogan"
    paper = "Chen et al. 2016, InfoGAN, arXiv:1606.03657"
    generator: CodedGenerator

    class Settings(SharedTrunkGAN.Settings):
        z_dim: int = Field(74, ge=1, description="length of z: noise, categories and continuous codes together")
        r1_gamma: float = Field(0.02, ge=0, description="weight of the R1 penalty")
        categories: int = Field(10, ge=2, description="values of the categorical code")
        continuous: int = Field(2, ge=0, description="number of uniform codes")
        category_weight: float = Field(0.3, ge=0, description="λ for the categorical code")
        continuous_weight: float = Field(0.1, ge=0, description="λ for the continuous codes")
        category_scale: float = Field(10.0, gt=0, le=1000, description="size of the one-hot code beside the noise")
        continuous_scale: float = Field(2.0, gt=0, le=1000, description="the same for the continuous codes")
        jitter: float = Field(0.25, ge=0, le=1, description="of the pictures that Q reads the category from")

    def build_generator(self) -> CodedGenerator:
        codes = self.settings.model_dump(include={"categories", "continuous", "category_scale", "continuous_scale"})
        return CodedGenerator(self.spec, **self.generator_arguments, **codes, reader_width=self.settings.d_width)

    def generator_loss(self, game: Any) -> Tensor:
        return super().generator_loss(game) - self.information(game)

    def discriminator_loss(self, game: Any) -> Tensor:
        return super().discriminator_loss(game) - self.information(game)

    def information(self, game: Any) -> Tensor:
        """λ L_I. The categorical part is at most H(c) = log K; the continuous part lacks its constant."""
        _, category, codes = self.generator.split(game.z)
        seen = self.generator.reader.trunk(jittered(game.fake, self.settings.jitter))
        logits = game.q(seen)[:, : self.settings.categories]
        means = game.q(game.fake_features)[:, self.settings.categories :]
        categorical = math.log(self.settings.categories) - cross_entropy(logits, category)
        continuous = -(means - codes).square().sum(1).mean() / 2
        return self.settings.category_weight * categorical + self.settings.continuous_weight * continuous
