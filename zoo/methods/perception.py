"""What a frozen ImageNet classifier sees in pictures, with gradients."""

import math
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, mse_loss

from zoo.networks.devices import working_dtype
from zoo.spec import Spec
lazy from zoo.evaluation import pretrained

SHORTEST_SIDE, LARGEST_SIDE = 32, 224
STAGE_CHANNELS = (64, 128, 256)
STAGE_SCALES = (0.25, 0.33, 0.4)  # bring each stage's features to a mean square of about 1


class PretrainedFeatures:
    """ResNet-18's first `depth` stages. Not an `nn.Module`, so that they stay out of checkpoints and optimisers."""

    def __init__(self, spec: Spec, smallest_side: int, side: int | None = None, depth: int = 3) -> None:
        own = math.sqrt(spec.height * spec.width)
        scale = (side or min(max(own, smallest_side), LARGEST_SIDE)) / own
        self.size = tuple(max(SHORTEST_SIDE, round(length * scale)) for length in (spec.height, spec.width))
        self.depth = depth

    @cached_property
    def stages(self) -> list[nn.Module]:
        with torch.random.fork_rng(devices=[]):
            return pretrained.resnet_stages()[: self.depth]

    def fetch(self) -> None:
        """So that a missing download fails before the first step."""
        _ = self.stages

    def __call__(self, pictures: Tensor) -> list[Tensor]:
        if pictures.shape[1] in (2, 4):
            pictures = 1 - (1 - pictures[:, :-1]) * (1 + pictures[:, -1:]) / 2  # on white
        if pictures.shape[2:] != self.size:
            with torch.autocast(pictures.device.type, enabled=False):
                shrinks = pictures.shape[2] > self.size[0]
                pictures = interpolate(pictures.float(), self.size, mode="bilinear", antialias=shrinks)
        dtype, results = working_dtype(pictures), []
        x = (2.2 * pictures + 0.22).expand(-1, 3, -1, -1).to(dtype, memory_format=torch.channels_last)  # as ImageNet's
        for stage, scale in zip(self.stages, STAGE_SCALES, strict=False):
            if (first := next(stage.parameters())).dtype != dtype or first.device != x.device:
                stage.to(x.device, dtype)
            results.append((x := stage(x)) * scale)
        return results

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        """The mean squared difference of the features, over the stages."""
        return torch.stack([mse_loss(*pair) for pair in zip(self(first), self(second), strict=True)]).mean()
