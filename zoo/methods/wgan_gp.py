"""The Wasserstein GAN with a gradient penalty."""

import torch
from pydantic import Field
from torch import Tensor

from zoo import losses
from zoo.methods.adversarial import GAN, Round, relative_confidence
from zoo.methods.base import Phase


class WGANGP(GAN):
    """The critic minimises E D(G(z)) - E D(x) + λ E (‖∇D(x̂)‖ - 1)², and G minimises -E D(G(z)).

    Departures from the paper: G learns from the fakes that the critic has just seen, which saves a pass.
    """

    name = "wgan-gp"
    paper = "Gulrajani et al. 2017, Improved Training of Wasserstein GANs, arXiv:1704.00028"
    confidence = staticmethod(relative_confidence)

    class Settings(GAN.Settings):
        penalty_weight: float = Field(10.0, gt=0, description="λ")
        n_critic: int = Field(1, ge=1, description="critic steps per generator step")

    def build_phases(self) -> list[Phase]:
        g, d = self.players()
        return [
            Phase("critic", self.critic_loss, d),
            Phase("penalty", self.gradient_penalty, d),
            Phase("generator", self.generator_loss, g, every=self.settings.n_critic, turn=1),
        ]

    def generator_loss(self, game: Round) -> Tensor:
        return -game.fake_logits.mean()

    def critic_loss(self, game: Round) -> Tensor:
        return losses.wasserstein(game.real_logits, game.fake_logits)

    def gradient_penalty(self, game: Round) -> Tensor:
        """λ E (‖∇D(x̂)‖ - 1)², with x̂ uniform on the line from a real picture to a fake."""
        epsilon = torch.rand(len(game.real), *[1] * (game.real.ndim - 1), device=game.real.device)
        between = torch.lerp(game.real, game.fake.float(), epsilon).detach().requires_grad_()
        slope = losses.slopes(game.logits(between), between).norm(dim=1)
        return self.settings.penalty_weight * (slope - 1).square().mean()
