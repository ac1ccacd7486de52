"""The spectrally normalised GAN."""

from typing import Any

from pydantic import Field
from torch import Tensor, nn

from zoo.methods.adversarial import GAN, Round
from zoo.methods.base import Phase
from zoo.networks.conv import ConvDiscriminator
from zoo.networks.labels import LabelEncoder
from zoo.networks.spectral import spectrally_normalised
from zoo.spec import Spec


class ProjectionDiscriminator(ConvDiscriminator):
    """D(x, y) = ψ(φ(x)) + yᵀVφ(x) (Miyato and Koyama 2018)."""

    def __init__(self, spec: Spec, width: int) -> None:
        super().__init__(spec, width)
        self.encode_label = LabelEncoder(spec, self.encode.features)
        nn.init.xavier_uniform_(self.encode_label.weight)

    def forward(self, pictures: Tensor, labels: Tensor | None = None) -> Tensor:
        features = self.encode(pictures)
        return self.judge(features).squeeze(1) + (self.encode_label(labels) * features).sum(1)


class SNGAN(GAN):
    """Each layer of D is divided by its largest singular value, and the loss is the hinge.

    Departures from the paper: small convolutional networks; one D step per G step, from the same fakes; and a
    conditional G takes its class beside z, not through conditional batch norm.
    """

    name = "sngan"
    paper = "Miyato et al. 2018, Spectral Normalization for Generative Adversarial Networks, arXiv:1802.05957"

    class Settings(GAN.Settings):
        conditional: bool = Field(False, description="learn the labels too")

    @classmethod
    def takes_labels(cls, settings: Any) -> bool:
        return settings.conditional

    def build_discriminator(self) -> nn.Module:
        kind = ProjectionDiscriminator if self.spec.labelled else ConvDiscriminator
        return spectrally_normalised(kind(self.spec, self.settings.d_width))

    def build_phases(self) -> list[Phase]:
        g, d = self.players()
        return [Phase("discriminator", self.discriminator_loss, d), Phase("generator", self.generator_loss, g, turn=1)]

    def generator_loss(self, game: Round) -> Tensor:
        return -game.fake_logits.mean()

    def discriminator_loss(self, game: Round) -> Tensor:
        """E max(0, 1 - D(x)) + E max(0, 1 + D(G(z)))."""
        return (1 - game.real_logits).relu().mean() + (1 + game.fake_logits).relu().mean()
