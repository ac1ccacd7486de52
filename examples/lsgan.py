"""The least-squares GAN, added from outside the package. Run this file in the place of `zoo`."""

from pydantic import Field

from zoo.cli import main
from zoo.methods import GAN, Phase, register


@register
class LSGAN(GAN):
    """D regresses real pictures to 1 and fakes to 0. G moves its fakes to where D says `target`."""

    name = "lsgan"
    paper = "Mao et al. 2017, Least Squares Generative Adversarial Networks, arXiv:1611.04076"

    class Settings(GAN.Settings):
        target: float = Field(1.0, description="the value that G wants D to give its fakes")

    def build_phases(self):
        g, d = self.players()
        return [Phase("discriminator", self.discriminator_loss, d), Phase("generator", self.generator_loss, g, turn=1)]

    def discriminator_loss(self, game):
        return ((game.real_logits - 1).square().mean() + game.fake_logits.square().mean()) / 2

    def generator_loss(self, game):
        return (game.fake_logits - self.settings.target).square().mean() / 2


if __name__ == "__main__":
    raise SystemExit(main())
