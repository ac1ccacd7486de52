"""A second discriminator, on frozen ImageNet features, that any GAN can add (Sauer et al. 2021, arXiv:2111.01007).

Departures from the paper: ResNet-18's first three stages, with no random mixing; the logistic loss; and it judges
beside the method's own discriminator, which keeps the objective and the alpha channel. Labels, if it is given
any, enter by projection.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from zoo.augment.diffaugment import DiffAugment
from zoo.methods.perception import STAGE_CHANNELS, PretrainedFeatures
from zoo.networks.conv import LEAK, lay_out_channels_last
from zoo.networks.labels import LabelEncoder
from zoo.networks.spectral import spectrally_normalised
from zoo.spec import Spec

SMALLEST_SIDE = 64


def _head(channels: int, halvings: int, width: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for index in range(max(halvings, 1)):
        shape = (4, 2, 1) if halvings else (1, 1, 0)
        layers += [nn.Conv2d(width if index else channels, width, *shape), nn.LeakyReLU(LEAK, inplace=True)]
    return spectrally_normalised(nn.Sequential(*layers, nn.Conv2d(width, 1, 3, 1, 1)))


class FeatureDiscriminator(nn.Module):
    """A small head for each stage gives a logit for each patch. Only the heads learn, and only they are saved."""

    def __init__(self, spec: Spec, side: int | None, width: int, augments: bool) -> None:
        super().__init__()
        # Without augmentation, a generator finds patterns that fool the frozen layers.
        self.augment = DiffAugment(spec.channels, cutout=False) if augments else nn.Identity()
        self.pretrained = PretrainedFeatures(spec, SMALLEST_SIDE, side)
        self.heads = nn.ModuleList(_head(channels, 2 - stage, width) for stage, channels in enumerate(STAGE_CHANNELS))
        self.encode_label = LabelEncoder(spec, len(self.heads) * width) if spec.labelled else None
        if self.encode_label is not None:
            nn.init.normal_(self.encode_label.weight, std=width**-0.5)
        lay_out_channels_last(self)

    def features(self, pictures: Tensor) -> list[Tensor]:
        return self.pretrained(self.augment(pictures))

    def forward(self, labels: Tensor | None, *batches: list[Tensor]) -> list[Tensor]:
        """For each batch of features, (N, patches) logits."""
        codes = None if self.encode_label is None else self.encode_label(labels).chunk(len(self.heads), 1)

        def judged(stage: int, x: Tensor) -> Tensor:
            head = cast(nn.Sequential, self.heads[stage])
            hidden = head[:-1](x)
            logits = head[-1](hidden)[:, 0]
            return (logits if codes is None else logits + (hidden * codes[stage][..., None, None]).sum(1)).flatten(1)

        with parametrize.cached():
            return [torch.cat([judged(*each) for each in enumerate(features)], 1).float() for features in batches]
