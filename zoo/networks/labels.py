"""Labels as users give them, turned into class indices."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from zoo.errors import ZooError, unknown

Labels = str | int | Sequence[str | int] | np.ndarray | Tensor


def _folded(name: str) -> str:
    return "".join(character for character in name.casefold() if character not in " -_")


def class_indices(labels: Labels, classes: Sequence[str], count: int) -> Tensor:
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
