"""The Wasserstein GAN."""

from collections.abc import Iterable
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from zoo import losses
from zoo.methods.adversarial import GAN, Round, relative_confidence
from zoo.methods.base import Phase


class WGAN(GAN):
    """The critic maximises E D(x) - E D(G(z)) with its weights in [-c, c], and G minimises -E D(G(z)).

    Departures from the paper: higher rates and fewer critic steps, which learn more per minute; a critic with no batch
    norm; and G learns from the fakes that the critic has just seen. `betas` are RMSProp's momentum and decay.
    """

    name = "wgan"
    paper = "Arjovsky et al. 2017, Wasserstein GAN, arXiv:1701.07875"
    confidence = staticmethod(relative_confidence)

    class Settings(GAN.Settings):
        d_lr_ratio: float = Field(0.1, gt=0, description="the critic's learning rate over the generator's")
        clip: float = Field(0.01, gt=0, description="c")
        n_critic: int = Field(1, ge=1, description="critic steps per generator step")

    def build_optimiser(self, weights: Iterable[Tensor], lr: float) -> torch.optim.Optimizer:
        momentum, decay = self.settings.betas
        # A clipped critic's gradients are so small that the usual epsilon would swamp them.
        return torch.optim.RMSprop(weights, lr, decay, eps=1e-16, momentum=momentum, foreach=True)

    def build_phases(self) -> list[Phase]:
        g, d = self.players()
        d.register_step_post_hook(self.clip_weights)
        return [
            Phase("critic", self.critic_loss, d),
            Phase("generator", self.generator_loss, g, every=self.settings.n_critic, turn=1),
        ]

    def generator_loss(self, game: Round) -> Tensor:
        return -game.fake_logits.mean()

    def critic_loss(self, game: Round) -> Tensor:
        return losses.wasserstein(game.real_logits, game.fake_logits)

    @torch.no_grad()
    def clip_weights(self, *_: Any) -> None:
        for weight in self.discriminator.parameters():
            weight.clamp_(-self.settings.clip, self.settings.clip)
