"""The auxiliary classifier GAN."""

from typing import Any

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from zoo.methods.shared_trunk import SharedTrunkGAN
from zoo.networks.reading import ClassifyingGenerator


class ACGAN(SharedTrunkGAN):
    """D maximises L_S + L_C, and G maximises L_C - L_S: the log-likelihoods of the right source and the right class.

    Departures from the paper: those of the non-saturating GAN, whose losses stand for L_S; and L_C has a weight,
    since at 1 it pulls each class towards its most typical pictures.
    """

    name = "acgan"
    paper = "Odena et al. 2017, Conditional Image Synthesis with Auxiliary Classifier GANs, arXiv:1610.09585"

    class Settings(SharedTrunkGAN.Settings):
        class_weight: float = Field(0.2, gt=0, description="weight of L_C")

    @classmethod
    def takes_labels(cls, settings: Any) -> bool:
        return True

    def build_generator(self) -> ClassifyingGenerator:
        return ClassifyingGenerator(self.spec, **self.generator_arguments, reader_width=self.settings.d_width)

    def generator_loss(self, game: Any) -> Tensor:
        return super().generator_loss(game) + self.class_loss(game, game.fake_features)

    def discriminator_loss(self, game: Any) -> Tensor:
        classes = self.class_loss(game, game.real_features) + self.class_loss(game, game.fake_features)
        return super().discriminator_loss(game) + classes

    def class_loss(self, game: Any, features: Tensor) -> Tensor:
        """-E log Q(y | x), one half of -L_C."""
        return self.settings.class_weight * cross_entropy(game.q(features), game.labels)
