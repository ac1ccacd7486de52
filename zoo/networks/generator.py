"""The contract of everything that users load and metrics score."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.networks.devices import true_float32
from zoo.networks.labels import Labels, label_tensor
from zoo.networks.noise import Noise, checked_seed
from zoo.spec import Spec
from zoo.validation import Fields, validated

MAX_BLOCK, PIXELS_PER_BLOCK = 64, 1 << 18


class Generator(nn.Module):
    """A network with a JSON config that draws pictures. A family supplies `draw`."""

    architecture: ClassVar[str]
    Arguments: ClassVar[type[Fields]] = Fields
    Options: ClassVar[type[Fields]] = Fields  # what `sample` takes beyond its own arguments, and hands to `draw`

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__()
        self.spec = spec
        self.arguments: Any = validated(self.Arguments, arguments, f"the {self.architecture} architecture")

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        """`noise.count` pictures, not clamped, with all their randomness taken from `noise`."""
        raise NotImplementedError

    @property
    def classes(self) -> list[str]:
        return list(self.spec.classes)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def block(self) -> int:
        """Pictures drawn at once. Kernels round differently for each batch size, so it never varies."""
        return max(1, min(MAX_BLOCK, PIXELS_PER_BLOCK // (self.spec.height * self.spec.width)))

    def sample(
        self, n: int = 16, seed: int = 0, labels: Labels | None = None, truncation: float = 1.0, **options: Any
    ) -> Tensor:
        """`n` float32 pictures (N, C, H, W) within [-1, 1]. Picture i depends on the seed and i alone.

        `labels` is a class name, an index or a vector, or one per picture; by default labels are drawn as they
        occurred in training. A `truncation` below 1 trades variety for typical pictures.
        """
        return torch.cat(list(self.stream(n, seed, labels, truncation, **options)))

    def stream(
        self,
        n: int,
        seed: int = 0,
        labels: Labels | None = None,
        truncation: float = 1.0,
        start: int = 0,
        **options: Any,
    ) -> Iterator[Tensor]:
        """Pictures `start` to `start + n` of `sample`, a few at a time, so that memory stays flat."""
        if not isinstance(n, int | np.integer) or n < 1:
            raise ZooError(f"The number of pictures must be a whole number of at least 1, not {n!r}.")
        if not math.isfinite(truncation):
            raise ZooError(f"Truncation must be a finite number such as 0.7, not {truncation}.")
        asked = None if labels is None else label_tensor(labels, self.spec, n)
        if options and not self.Options.model_fields:
            raise ZooError(f"This model has no option `{next(iter(options))}`. Leave it out.")
        drawing = {"truncation": truncation, **validated(self.Options, options, "the options").model_dump()}
        return self._blocks(n, checked_seed(seed), asked, drawing, start)

    def _blocks(self, n: int, seed: int, asked: Tensor | None, drawing: dict[str, Any], start: int) -> Iterator[Tensor]:
        for first in range(start - start % self.block, start + n, self.block):
            wanted = slice(max(start - first, 0), min(start + n - first, self.block))
            noise = Noise(seed, first, self.block, self.device)
            block_labels = self.random_labels(noise)
            if block_labels is not None and asked is not None:
                block_labels[wanted] = asked[first + wanted.start - start : first + wanted.stop - start]
            yield self._drawn_for_users(noise, block_labels, drawing)[wanted]

    def checked_pictures(self, pictures: Tensor, spec: Spec | None = None) -> Tensor:
        """A user's pictures, on this generator's device."""
        shape = (spec or self.spec).shape
        if pictures.shape[1:] != shape or not pictures.is_floating_point() or not pictures.detach().abs().max() < 1.01:
            raise ZooError(f"Give pictures as floats within [-1, 1], (N, C, H, W) with (C, H, W) = {shape}.")
        return pictures.to(next(self.parameters()))

    def random_labels(self, noise: Noise) -> Tensor | None:
        if vectors := self.spec.vectors:
            mean, deviation = (torch.tensor(values, device=self.device) for values in (vectors.mean, vectors.deviation))
            if vectors.binary:
                return (noise.uniform(len(mean)).to(mean) < mean).float()
            return mean + deviation * noise.normal(len(mean))
        if not self.spec.classes:
            return None
        bounds = torch.tensor(self.spec.class_counts or [1] * len(self.spec.classes)).cumsum(0).double()
        return torch.bucketize(noise.uniform() * bounds[-1], bounds).to(self.device)

    def _drawn_for_users(self, noise: Noise, labels: Tensor | None, drawing: dict[str, Any]) -> Tensor:
        learning = [module for module in self.modules() if module.training]
        for module in learning:
            module.training = False
        try:
            with torch.no_grad(), true_float32(self.device):
                return self.draw(noise, labels, **drawing).float().clamp(-1, 1).contiguous()
        finally:
            for module in learning:
                module.training = True


class LatentGenerator(Generator):
    """A generator that is one differentiable map `g(z, labels)`."""

    z_dim: int

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        return self(self.latents(noise, truncation), labels)

    def latents(self, noise: Noise, truncation: float) -> Tensor:
        return (truncation * noise.normal(self.z_dim)).to(next(self.parameters()).dtype)

    def checked_labels(self, z: Tensor, labels: Labels | None) -> Tensor | None:
        """Labels for a forward pass, or None for a model without any."""
        if z.ndim != 2 or z.shape[1] != self.z_dim:
            raise ZooError(f"z must have the shape (N, {self.z_dim}), not {tuple(z.shape)}.")
        if labels is None:
            if self.spec.labelled:
                raise ZooError("This generator is conditional: call it as g(z, labels).")
            return None
        # Reading a batch of indices back would stall a GPU and break tracing.
        if self.spec.classes and isinstance(labels, Tensor) and labels.dtype == torch.long and labels.ndim == 1:
            return labels.to(z.device)
        return label_tensor(labels, self.spec, len(z)).to(z.device)
