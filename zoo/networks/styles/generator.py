"""What style-based generators share: a mapping network, truncation and style mixing."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from zoo.errors import ZooError
from zoo.networks.canvas import Channels, PerLevel
from zoo.networks.generator import Illustration, LatentGenerator
from zoo.networks.labels import Labels
from zoo.networks.noise import CALIBRATION_SEED, Noise, checked_count, checked_seed
from zoo.networks.styles.mapping import Mapping, MappingLayout
from zoo.spec import Spec
from zoo.validation import Fields

CENTRE_DRAWS, FEWEST_DRAWS_PER_CLASS = 4096, 64
ILLUSTRATION_PIXELS = 1024


class StyleLayout(MappingLayout):
    w_dim: Channels | None = None  # by default that of z
    widths: PerLevel | None = None  # from the coarsest; by default they follow from `width`
    clamp: float | None = Field(None, gt=0)  # of activations


class Sizes(Fields):
    z_dim: Channels = 64
    width: Channels = 32


class StyleGenerator(LatentGenerator):
    """A family supplies `style_count` and `synthesis`."""

    largest_block = 8
    style_count: int
    centres: Tensor  # the mean w of each class

    class Options(Fields):
        original_seeds: bool = False
        constant_noise: bool = False

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        self.z_dim = self.arguments.z_dim
        self.to_style = Mapping(spec, self.z_dim, self.arguments.w_dim or self.z_dim, self.arguments)
        self.w_dim = self.to_style.outputs
        self.register_buffer("centres", torch.zeros(max(1, len(spec.classes)), self.w_dim))

    def synthesis(self, w: Tensor, noise: Noise | None = None) -> Tensor:
        """Pictures from (N, `style_count`, `w_dim`) styles. Without `noise`, it is constant, but for training."""
        raise NotImplementedError

    def mapping(self, z: Tensor, labels: Labels | None = None, truncation: float = 1.0) -> Tensor:
        """(N, `style_count`, `w_dim`): one w for all layers, at `truncation` times its distance from the mean."""
        checked = self.checked_labels(z, labels)
        w = self.to_style(z.to(self.centres.dtype), checked)
        if truncation != 1:
            w = (self.centres[checked] if self.spec.classes else self.centres).lerp(w, truncation)
        return w[:, None].repeat(1, self.style_count, 1)

    def forward(self, z: Tensor, labels: Labels | None = None) -> Tensor:
        return self.synthesis(self.mapping(z, labels))

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        original = options.get("original_seeds", False)
        w = self.mapping(self.latents(noise, 1.0, original), labels, truncation)
        return self.synthesis(w, None if original or options.get("constant_noise") else noise)

    def mix(self, n: int = 4, seed: int = 0, split: int | None = None, truncation: float = 1.0) -> Tensor:
        """(n, n, C, H, W). Picture (i, j) has sample i's styles before layer `split`, and sample j's from there on."""
        split = self.style_count // 2 if split is None else split
        if not 0 < split < self.style_count:
            raise ZooError(f"This model has {self.style_count} styles. Split them at 1 to {self.style_count - 1}.")
        noise = Noise(checked_seed(seed), 0, checked_count(n), self.device)
        with self.inference():
            labels = self.random_labels(noise)
            w = self.mapping(self.latents(noise, 1.0), labels, truncation)
            mixed = torch.cat([w[:, :split].repeat_interleave(n, 0), w[:, split:].repeat(n, 1, 1)], 1)
            pictures = torch.cat([self.synthesis(part) for part in mixed.split(self.block)])
        return pictures.clamp(-1, 1).unflatten(0, (n, n))

    def illustration(self) -> Illustration:
        count = min(8, max(2, ILLUSTRATION_PIXELS // self.spec.width))
        return Illustration("Style mixing: a row shares its coarse styles, a column its fine ones.", [*self.mix(count)])

    def calibrate(self) -> None:
        count = max(CENTRE_DRAWS // len(self.centres), FEWEST_DRAWS_PER_CLASS)
        noise = Noise(CALIBRATION_SEED, 0, count, self.device)
        z, vectors = self.latents(noise, 1.0), self.random_labels(noise)
        for index, centre in enumerate(self.centres):
            labels = torch.full([count], index, device=self.device) if self.spec.classes else vectors
            centre.copy_(self.to_style(z, labels).mean(0))

    def checked_styles(self, w: Tensor) -> tuple[Tensor, ...]:
        if w.shape[1:] != (self.style_count, self.w_dim):
            raise ZooError(f"w must have the shape (N, {self.style_count}, {self.w_dim}), not {tuple(w.shape)}.")
        return w.unbind(1)
