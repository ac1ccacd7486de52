"""A second discriminator, on frozen ImageNet features, that any GAN can add (Sauer et al. 2021, arXiv:2111.01007).

Departures from the paper: ResNet-18's first three stages, with no random mixing; the logistic loss; and it judges
beside the method's own discriminator, which keeps the objective, the labels and the alpha channel.
"""

import math
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.nn.utils import parametrize

from zoo.augment.diffaugment import DiffAugment
from zoo.networks.conv import LEAK, lay_out_channels_last
from zoo.networks.devices import working_dtype
from zoo.networks.spectral import spectrally_normalised
from zoo.spec import Spec

SMALLEST_SIDE, LARGEST_SIDE = 64, 224
STAGE_CHANNELS = (64, 128, 256)
STAGE_SCALES = (0.25, 0.33, 0.4)  # bring each stage's features to a mean square of about 1
HEAD_WIDTH = 64


def _head(channels: int, halvings: int) -> nn.Module:
    layers: list[nn.Module] = []
    for index in range(max(halvings, 1)):
        shape = (4, 2, 1) if halvings else (1, 1, 0)
        layers += [nn.Conv2d(HEAD_WIDTH if index else channels, HEAD_WIDTH, *shape), nn.LeakyReLU(LEAK, inplace=True)]
    return spectrally_normalised(nn.Sequential(*layers, nn.Conv2d(HEAD_WIDTH, 1, 3, 1, 1)))


class FeatureDiscriminator(nn.Module):
    """A small head for each stage gives a logit for each patch. Only the heads learn, and only they are saved."""

    def __init__(self, spec: Spec, side: int | None, augments: bool) -> None:
        super().__init__()
        # Without augmentation, a generator finds patterns that fool the frozen layers.
        self.augment = DiffAugment(spec.channels, cutout=False) if augments else nn.Identity()
        own = math.sqrt(spec.height * spec.width)
        scale = (side or min(max(own, SMALLEST_SIDE), LARGEST_SIDE)) / own
        self.size = tuple(max(32, round(length * scale)) for length in spec.shape[1:])
        self.heads = nn.ModuleList(_head(channels, 2 - stage) for stage, channels in enumerate(STAGE_CHANNELS))
        lay_out_channels_last(self)

    @cached_property
    def stages(self) -> list[nn.Module]:
        """A plain list, so that they stay out of checkpoints and optimisers."""
        from zoo.evaluation.pretrained import resnet_stages  # torchvision is slow to import

        with torch.random.fork_rng(devices=[]):
            return resnet_stages()

    def features(self, pictures: Tensor) -> list[Tensor]:
        pictures = self.augment(pictures)
        if pictures.shape[1] in (2, 4):
            pictures = 1 - (1 - pictures[:, :-1]) * (1 + pictures[:, -1:]) / 2  # on white
        if pictures.shape[2:] != self.size:
            with torch.autocast(pictures.device.type, enabled=False):
                shrinks = pictures.shape[2] > self.size[0]
                pictures = interpolate(pictures.float(), self.size, mode="bilinear", antialias=shrinks)
        dtype, results = working_dtype(pictures), []
        x = (2.2 * pictures + 0.22).expand(-1, 3, -1, -1).to(dtype, memory_format=torch.channels_last)  # as ImageNet's
        for stage, scale in zip(self.stages, STAGE_SCALES, strict=True):
            if (first := next(stage.parameters())).dtype != dtype or first.device != x.device:
                stage.to(x.device, dtype)
            results.append((x := stage(x)) * scale)
        return results

    def forward(self, *batches: list[Tensor]) -> list[Tensor]:
        """For each batch of features, (N, patches) logits."""
        with parametrize.cached():
            return [
                torch.cat([head(x).flatten(1) for head, x in zip(self.heads, features, strict=True)], 1).float()
                for features in batches
            ]
