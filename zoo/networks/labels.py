"""Labels as users give them, and as networks read them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import ZooError, unknown
from zoo.networks.noise import Noise
from zoo.spec import Spec, Vectors, is_one_hot

Labels = str | float | Sequence[Any] | np.ndarray | Tensor


class LabelEncoder(nn.Embedding):
    """A class index, or a vector, to `size` numbers of about unit variance."""

    def __init__(self, spec: Spec, size: int) -> None:
        super().__init__(len(spec.vectors.mean if spec.vectors else spec.classes), size)
        self.standardises = spec.vectors is not None
        if spec.vectors:
            self.register_buffer("mean", torch.tensor(spec.vectors.mean))
            scales = [1 / (deviation or 1) / self.num_embeddings**0.5 for deviation in spec.vectors.deviation]
            self.register_buffer("scale", torch.tensor(scales))

    def forward(self, labels: Tensor) -> Tensor:
        if not self.standardises:
            return super().forward(labels)
        return ((labels - self.get_buffer("mean")) * self.get_buffer("scale")).to(self.weight.dtype) @ self.weight


def random_vectors(vectors: Vectors, noise: Noise) -> Tensor:
    """Independent entries with their mean and deviation. One that took only two values takes only those."""
    mean, deviation = torch.tensor([vectors.mean, vectors.deviation], dtype=torch.float64)
    low, high = torch.tensor([pair or (torch.nan, torch.nan) for pair in vectors.levels], dtype=torch.float64).T
    uniform = noise.uniform(len(mean))
    either = torch.where(low + uniform * (high - low) < mean, high, low)
    return torch.where(low.isnan(), mean + deviation * torch.special.ndtri(uniform), either).float().to(noise.device)


def label_tensor(labels: Labels, spec: Spec, count: int) -> Tensor:
    """One label or one per picture, as `count` class indices or `count` vectors."""
    if spec.vectors:
        return _vectors(labels, len(spec.vectors.mean), count)
    if isinstance(labels, Tensor | np.ndarray) and labels.shape[1:] == (len(spec.classes),) and is_one_hot(labels):
        labels = np.asarray(torch.as_tensor(labels).cpu()).argmax(1)
    return _class_indices(labels, spec.classes, count)


def _vectors(labels: Labels, length: int, count: int) -> Tensor:
    fault = ZooError(f"This model's label is a vector of {length} numbers. Give one, or one per picture.")
    try:
        given = labels.strip("[]()").split(",") if isinstance(labels, str) else labels
        vectors = given.float() if isinstance(given, Tensor) else torch.from_numpy(np.array(given, np.float32))
    except TypeError, ValueError:
        raise fault from None
    vectors = torch.atleast_2d(vectors)
    if vectors.shape not in ((1, length), (count, length)) or not vectors.isfinite().all():
        raise fault
    return vectors.expand(count, length)


def _folded(name: str) -> str:
    return "".join(character for character in name.casefold() if character not in " -_")


def _class_indices(labels: Labels, classes: Sequence[str], count: int) -> Tensor:
    """`count` indices from one label or one per picture. Text is a name first, and only then a number."""
    if not classes:
        raise ZooError("This model has no classes. Leave the label out, or choose a conditional model.")
    given = labels.tolist() if isinstance(labels, Tensor | np.ndarray | np.generic) else labels
    listed = list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if len(listed) not in (1, count):
        raise ZooError(f"Got {len(listed)} labels for {count} pictures. Give one label, or one per picture.")
    exact = {name: index for index, name in enumerate(classes)}
    loose = {str(index): index for index in range(len(classes))} | {_folded(name): i for name, i in exact.items()}

    def index_of(label: object) -> int:
        if isinstance(label, int | np.integer | Tensor) and 0 <= int(label) < len(classes):
            return int(label)
        if isinstance(label, str) and label in exact:
            return exact[label]
        if isinstance(label, str) and not label.startswith("-") and _folded(label) in loose:
            return loose[_folded(label)]
        raise unknown("label", label, classes, f"give an index from 0 to {len(classes) - 1}")

    return torch.tensor([index_of(label) for label in listed]).expand(count)
