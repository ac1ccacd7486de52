"""What the readers of each kind of file give back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.models.importing.saved import Saved
from zoo.networks.resampling import BILINEAR
from zoo.spec import MAX_CLASSES, Spec
from zoo.validation import validated


@dataclass
class Translation:
    """One network in the zoo's terms."""

    layout: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def copy(self, source: Saved, target: str, *names: str) -> None:
        self.tensors |= {f"{target}.{name}": source.tensor(name) for name in names or ("weight", "bias")}


def spec_of(side: Any, channels: Any, classes: Any) -> Spec:
    if not isinstance(classes, int) or not 0 <= classes <= MAX_CLASSES:
        raise ZooError(f"its number of classes is not from 0 to the limit of {MAX_CLASSES:,}")
    shape = {"channels": channels, "height": side, "width": side}
    return validated(Spec, shape | {"classes": [str(index) for index in range(classes)]}, "its pictures")


def check_filter(module: Saved, name: str, expected: Any) -> None:
    """The zoo designs its filters itself, so those of the file must be the same."""
    found, wanted = module.tensor(name), torch.tensor(expected, dtype=torch.float32)
    if found.shape != wanted.shape or not torch.allclose(found, wanted, rtol=1e-3, atol=1e-6):
        raise ZooError(f"its filter {module.path}.{name} is not the standard one, and the zoo has no other")


def check_resamplers(network: Saved, name: str) -> None:
    for module in network.descendants():
        if name in module.own:
            check_filter(module, name, [[row * column for column in BILINEAR] for row in BILINEAR])


def one_of(options: Mapping[Any, Any], module: Saved, name: str) -> Any:
    if (value := module.setting(name)) not in options:
        raise ZooError(f"its {module.path}.{name} is {value!r:.40}, and the zoo knows {', '.join(map(str, options))}")
    return options[value]
