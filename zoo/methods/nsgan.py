"""The non-saturating GAN."""

from pydantic import Field
from torch import Tensor

from zoo import losses
from zoo.methods.adversarial import GAN, Round
from zoo.methods.base import Phase


class NSGAN(GAN):
    """D minimises sp(-D(x)) + sp(D(G(z))), and G minimises sp(-D(G(z))), where sp is softplus.

    Departures from the paper: convolutional networks; G learns from the fakes that D has just seen, which saves a
    pass; and an R1 penalty (Mescheder et al. 2018) steadies D, which `r1_gamma: 0` removes.
    """

    name = "nsgan"
    paper = "Goodfellow et al. 2014, Generative Adversarial Nets, arXiv:1406.2661"

    class Settings(GAN.Settings):
        r1_gamma: float = Field(0.1, ge=0, description="weight of the R1 penalty")
        r1_every: int = Field(8, ge=1, description="steps between R1 penalties")

    def build_phases(self) -> list[Phase]:
        g, d = self.players()
        penalty = [] if self.settings.r1_gamma == 0 else [Phase("r1", self.r1_penalty, d, self.settings.r1_every)]
        return [
            Phase("discriminator", self.discriminator_loss, d),
            *penalty,
            Phase("generator", self.generator_loss, g, turn=1),
        ]

    @property
    def r1_gamma(self) -> float:
        return self.settings.r1_gamma

    def generator_loss(self, game: Round) -> Tensor:
        return losses.non_saturating(game.fake_logits)

    def discriminator_loss(self, game: Round) -> Tensor:
        return losses.logistic(game.real_logits, game.fake_logits)

    def r1_penalty(self, game: Round) -> Tensor:
        """γ/2 E ‖∇D(x)‖², scaled up for the steps that it skips."""
        weight = self.r1_gamma * self.settings.r1_every * self.clock.caution
        return weight * losses.zero_centred_penalty(game.real_logits, game.real)
