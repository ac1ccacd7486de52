"""The contract of everything that users load and metrics score."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.networks.devices import true_float32
from zoo.networks.labels import Labels, label_tensor, random_vectors
from zoo.networks.noise import Noise, checked_count, checked_seed
from zoo.networks.ranges import check_not_unit_range, check_range
from zoo.spec import Spec
from zoo.validation import Fields, validated

PIXELS_PER_BLOCK = 1 << 18


class Illustration(NamedTuple):
    caption: str
    rows: list[Tensor]


class Generator(nn.Module):
    """A network with a JSON config that draws pictures. A family supplies `draw`."""

    architecture: ClassVar[str]
    largest_block: ClassVar[int] = 64  # a heavy family lowers it, since one picture costs a whole block
    Arguments: ClassVar[type[Fields]] = Fields
    Options: ClassVar[type[Fields]] = Fields  # what `sample` takes beyond its own arguments, and hands to `draw`

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__()
        self.spec = spec
        self.arguments: Any = validated(self.Arguments, arguments, f"the {self.architecture} architecture")

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        """`noise.count` pictures, not clamped, with all their randomness taken from `noise`."""
        raise NotImplementedError

    def options(self, **given: Any) -> dict[str, Any]:
        """The family's options, checked, and with their defaults filled in."""
        if given and not self.Options.model_fields:
            raise ZooError(f"This model has no option `{next(iter(given))}`. Leave it out.")
        return validated(self.Options, given, "the options").model_dump()

    def evaluations(self, **given: Any) -> int:
        """How many times a network runs for one sample, with these options."""
        return 1

    def calibrate(self) -> None:
        """Measure what sampling needs to know about the present weights."""

    def illustration(self) -> Illustration | None:
        """What its card shows beside samples. Cards are published, so it holds no real picture."""
        return None

    @property
    def classes(self) -> list[str]:
        return list(self.spec.classes)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def block(self) -> int:
        """Pictures drawn at once. Kernels round differently for each batch size, so it never varies."""
        pixels = math.prod(self.spec.sample_shape) // self.spec.channels
        return max(1, min(self.largest_block, PIXELS_PER_BLOCK // pixels))

    def sample(
        self, n: int = 16, seed: int = 0, labels: Labels | None = None, truncation: float = 1.0, **options: Any
    ) -> Tensor:
        """`n` float32 pictures (N, C, H, W) within [-1, 1], or clips (N, T, C, H, W).

        Picture i depends on the seed and i alone. `labels` is a class name, an index or a vector, or one per picture;
        by default labels are drawn as they occurred in training. A `truncation` below 1 trades variety for typical
        pictures.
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
        checked_count(n)
        if not math.isfinite(truncation):
            raise ZooError(f"Truncation must be a finite number such as 0.7, not {truncation}.")
        asked = None if labels is None else label_tensor(labels, self.spec, n)
        drawing = {"truncation": truncation, **self.options(**options)}
        return self._blocks(n, checked_seed(seed), asked, drawing, start)

    def _blocks(self, n: int, seed: int, asked: Tensor | None, drawing: dict[str, Any], start: int) -> Iterator[Tensor]:
        for first in range(start - start % self.block, start + n, self.block):
            wanted = slice(max(start - first, 0), min(start + n - first, self.block))
            noise = Noise(seed, first, self.block, self.device)
            block_labels = self.random_labels(noise)
            if block_labels is not None and asked is not None:
                block_labels[wanted] = asked[first + wanted.start - start : first + wanted.stop - start]
            with self.inference():
                pictures = self.draw(noise, block_labels, **drawing).float().clamp(-1, 1).contiguous()
            yield pictures[wanted]

    def checked_pictures(self, pictures: Tensor | np.ndarray, *specs: Spec) -> Tensor:
        """A user's pictures, on this generator's device. They have its size, or that of one of `specs`."""
        shapes = [spec.shape for spec in specs or [self.spec]]
        if isinstance(pictures, np.ndarray) and pictures.dtype.kind == "f":
            pictures = torch.from_numpy(pictures.copy())
        if not (isinstance(pictures, Tensor) and pictures.is_floating_point() and pictures.shape[1:] in shapes):
            sizes = " or ".join(map(str, shapes))
            raise ZooError(f"Give pictures as a float tensor within [-1, 1], (N, C, H, W) with (C, H, W) = {sizes}.")
        check_range(pictures)
        check_not_unit_range(pictures)
        return pictures.to(next(self.parameters()))

    def random_labels(self, noise: Noise) -> Tensor | None:
        if self.spec.vectors:
            return random_vectors(self.spec.vectors, noise)
        if not self.spec.classes:
            return None
        bounds = torch.tensor(self.spec.class_counts or [1] * len(self.spec.classes)).cumsum(0).double()
        return torch.bucketize(noise.uniform() * bounds[-1], bounds).to(self.device)

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Eval mode, no gradients and true float32, whatever the caller has set."""
        learning = [module for module in self.modules() if module.training]
        for module in learning:
            module.training = False
        try:
            with torch.no_grad(), true_float32(self.device):
                yield
        finally:
            for module in learning:
                module.training = True


class LatentGenerator(Generator):
    """A generator that is one differentiable map `g(z, labels)`."""

    z_dim: int

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        return self(self.latents(noise, truncation), labels)

    def latents(self, noise: Noise, truncation: float, original_seeds: bool = False) -> Tensor:
        z = noise.by_picture_seeds(self.z_dim) if original_seeds else noise.normal(self.z_dim)
        return (truncation * z).to(next(self.parameters()).dtype)

    def checked_labels(self, z: Tensor, labels: Labels | None) -> Tensor | None:
        """Labels for a forward pass, or None for a model without any."""
        if z.ndim != 2 or z.shape[1] != self.z_dim:
            raise ZooError(f"z must have the shape (N, {self.z_dim}), not {tuple(z.shape)}.")
        if labels is None:
            if self.spec.labelled:
                raise ZooError("This generator is conditional: call it as g(z, labels).")
            return None
        # Reading a batch of labels back would stall a GPU and break an export.
        vectors = self.spec.vectors
        if vectors and z.is_cpu and not (self.training or torch.compiler.is_compiling()):
            return label_tensor(labels, self.spec, len(z))
        ready = (torch.float32, (z.shape[0], len(vectors.mean))) if vectors else (torch.long, z.shape[:1])
        if self.spec.labelled and isinstance(labels, Tensor) and (labels.dtype, labels.shape) == ready:
            return labels.to(z.device)
        return label_tensor(labels, self.spec, len(z)).to(z.device)
