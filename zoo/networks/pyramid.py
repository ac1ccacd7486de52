"""A Laplacian pyramid, and a generator that climbs one."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate

from zoo.errors import ZooError
from zoo.networks.conv import ConvGenerator, lay_out_channels_last, normed
from zoo.networks.generator import Illustration, LatentGenerator
from zoo.networks.labels import Labels
from zoo.networks.noise import Noise, checked_count, checked_seed
from zoo.spec import Spec

NOISE_PLANES = 4  # at half size: one number for each pixel that a level adds detail to


def enlarged(pictures: Tensor, spec: Spec) -> Tensor:
    """u(I)."""
    return interpolate(pictures.float(), spec.shape[1:], mode="bilinear")


def decompose(pictures: Tensor, specs: Sequence[Spec]) -> list[tuple[Tensor, Tensor | None]]:
    """For each level, coarsest first, what it adds and what it starts from: (I_k - u(I_{k+1}), I_{k+1})."""
    scales = [adaptive_avg_pool2d(pictures, spec.shape[1:]) for spec in specs]
    finer = zip(scales[1:], scales, specs[1:], strict=False)
    return [(scales[0], None), *((fine - enlarged(coarse, spec), coarse) for fine, coarse, spec in finer)]


class Refiner(nn.Module):
    """h = G(z, I): the detail that a coarse picture lacks at twice its size."""

    def __init__(self, coarse: Spec, fine: Spec, width: int) -> None:
        super().__init__()
        self.noise_shape, self.fine = (NOISE_PLANES, coarse.height, coarse.width), fine
        self.z_dim = math.prod(self.noise_shape)
        self.layers = nn.Sequential(
            normed(nn.Conv2d(coarse.channels + NOISE_PLANES, width, 3, 1, 1, bias=False), width),
            *(normed(nn.Conv2d(width, width, 3, 1, 1, bias=False), width) for _ in range(2)),
            nn.Conv2d(width, 4 * fine.channels, 3, 1, 1),
            nn.PixelShuffle(2),
        )
        lay_out_channels_last(self)

    def forward(self, z: Tensor, coarse: Tensor) -> Tensor:
        planes = torch.cat([coarse, z.view(-1, *self.noise_shape)], 1).contiguous(memory_format=torch.channels_last)
        return self.layers(planes)[..., : self.fine.height, : self.fine.width] / 4  # detail is faint


class PyramidGenerator(LatentGenerator):
    """One network per level, coarsest first. z is the noise of all of them, joined."""

    architecture = "pyramid"

    class Arguments(ConvGenerator.Arguments):
        levels: int = Field(3, ge=2, le=8)

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        self.specs = [
            spec.model_copy(update={"height": math.ceil(spec.height / 2**k), "width": math.ceil(spec.width / 2**k)})
            for k in reversed(range(self.arguments.levels))
        ]
        if min(self.specs[0].size) < 2:
            raise ZooError(f"Pictures of {spec.size} are too small for {len(self.specs)} levels. Use fewer levels.")
        pairs = zip(self.specs, self.specs[1:], strict=False)
        stages: list[ConvGenerator | Refiner] = [
            ConvGenerator(self.specs[0], **self.arguments.model_dump(exclude={"levels"})),
            *(Refiner(coarse, fine, self.arguments.width) for coarse, fine in pairs),
        ]
        self.stages = nn.ModuleList(stages)
        self.z_dims = [stage.z_dim for stage in stages]
        self.z_dim = sum(self.z_dims)

    def forward(self, z: Tensor, labels: Labels | None = None) -> Tensor:
        self.checked_labels(z, labels)
        return self._climb(z)[-1]

    def levels(self, n: int = 8, seed: int = 0) -> list[Tensor]:
        """The pictures of `sample(n, seed)` as each level leaves them, coarsest first."""
        with self.inference():
            return [level.clamp(-1, 1) for level in self._climb(self._latents_of(n, seed))]

    def refine(self, small: Tensor, seed: int = 0) -> Tensor:
        """Bring pictures that have the size of one of the levels up to the full size."""
        start = self.checked_pictures(small, *self.specs[:-1])
        level = [spec.shape[1:] for spec in self.specs].index((start.shape[2], start.shape[3]))
        with self.inference():
            return self._climb(self._latents_of(len(start), seed), start, level)[-1].clamp(-1, 1)

    def illustration(self) -> Illustration:
        sizes = ", ".join(str(spec.size) for spec in self.specs)
        return Illustration(f"The same samples as each level leaves them: {sizes}.", self.levels(16))

    def _latents_of(self, n: int, seed: int) -> Tensor:
        return self.latents(Noise(checked_seed(seed), 0, checked_count(n), self.device), 1.0)

    def _climb(self, z: Tensor, start: Tensor | None = None, level: int = 0) -> list[Tensor]:
        noises = z.split(self.z_dims, 1)
        pictures = [self.stages[0](noises[0]) if start is None else start]
        for k in range(level + 1, len(self.stages)):
            pictures.append(enlarged(pictures[-1], self.specs[k]) + self.stages[k](noises[k], pictures[-1]))
        return pictures
