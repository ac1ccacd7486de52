"""The conditional GAN."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo.methods.nsgan import NSGAN
from zoo.networks.conv import LEAK, ConvEncoder
from zoo.networks.labels import LabelEncoder
from zoo.spec import Spec

HIDDEN = 128


class JointDiscriminator(nn.Module):
    """D(x, y): both are encoded and concatenated, and a hidden layer lets them interact."""

    def __init__(self, spec: Spec, width: int) -> None:
        super().__init__()
        self.encode = ConvEncoder(spec, width)
        self.encode_label = LabelEncoder(spec, HIDDEN)
        self.judge = nn.Sequential(
            nn.Linear(self.encode.features + HIDDEN, HIDDEN), nn.LeakyReLU(LEAK), nn.Linear(HIDDEN, 1)
        )

    def forward(self, pictures: Tensor, labels: Tensor) -> Tensor:
        return self.judge(torch.cat([self.encode(pictures), self.encode_label(labels)], 1)).squeeze(1)


class CGAN(NSGAN):
    """The GAN game between G(z, y) and D(x, y). In each, the encoded y is concatenated with the other input.

    y is a class, or any real vector.

    Departures from the paper: those of the non-saturating GAN, whose losses it uses.
    """

    name = "cgan"
    paper = "Mirza and Osindero 2014, Conditional Generative Adversarial Nets, arXiv:1411.1784"

    @classmethod
    def takes_labels(cls, settings: Any) -> bool:
        return True

    def build_discriminator(self) -> nn.Module:
        return JointDiscriminator(self.spec, self.settings.d_width)
