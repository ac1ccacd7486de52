"""The spectrally normalised GAN."""

from torch import Tensor, nn

from zoo.methods.adversarial import GAN, Round
from zoo.methods.base import OptionallyConditional, Phase
from zoo.networks.spectral import spectrally_normalised


class SNGAN(OptionallyConditional, GAN):
    """Each layer of D is divided by its largest singular value, and the loss is the hinge.

    Departures from the paper: small convolutional networks; one D step per G step, from the same fakes; and a
    conditional G takes its class beside z, not through conditional batch norm.
    """

    name = "sngan"
    paper = "Miyato et al. 2018, Spectral Normalization for Generative Adversarial Networks, arXiv:1802.05957"

    class Settings(OptionallyConditional.Settings, GAN.Settings):
        pass

    def build_discriminator(self) -> nn.Module:
        return spectrally_normalised(super().build_discriminator())

    def build_phases(self) -> list[Phase]:
        g, d = self.players()
        return [Phase("discriminator", self.discriminator_loss, d), Phase("generator", self.generator_loss, g, turn=1)]

    def generator_loss(self, game: Round) -> Tensor:
        return -game.fake_logits.mean()

    def discriminator_loss(self, game: Round) -> Tensor:
        """E max(0, 1 - D(x)) + E max(0, 1 + D(G(z)))."""
        return (1 - game.real_logits).relu().mean() + (1 + game.fake_logits).relu().mean()
