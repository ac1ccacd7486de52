"""A model's weights into networks for other data."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from zoo.console import say
from zoo.errors import ZooError
from zoo.methods import GAN, Method
from zoo.networks.conv import start_smooth
from zoo.networks.labels import LabelEncoder
from zoo.spec import Spec
from zoo.training.release import DERIVED_PREFIXES

KEPT_SHARE = 0.3  # of what a layer has learnt, if it starts from constants and so has no size to go back to


def shapes_of(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _layer_of(tensor_name: str) -> str:
    """A tensor that belongs to a whole network is a layer of its own."""
    layer = tensor_name.rpartition(".")[0].partition(".parametrizations.")[0]
    return tensor_name if layer == "generator" else layer


def transfer(saved: Mapping[str, Tensor], saved_spec: Spec, method: Method, freeze: int, loosen: bool) -> None:
    """Copy every layer that fits the new size, channels and classes, and say which do not."""
    shapes = shapes_of(saved)
    slots = {name: tensor for name, tensor in method.state_dict().items() if not name.startswith(DERIVED_PREFIXES)}
    new_layers = {_layer_of(name) for name, slot in slots.items() if shapes.get(name) != slot.shape}
    if saved_spec.vectors != method.spec.vectors:  # other vectors, even of the same length, mean other things
        encoders = {name for name, layer in method.named_modules() if isinstance(layer, LabelEncoder)}
        new_layers |= encoders & set(map(_layer_of, slots))
    kept = {name: saved[name] for name in slots if _layer_of(name) not in new_layers}
    method.load_state_dict(_loosened(kept, method) if loosen else kept, strict=False)
    method.average.load_state_dict(method.generator.state_dict())
    share = sum(tensor.numel() for tensor in kept.values()) / sum(tensor.numel() for tensor in slots.values())
    new = ", ".join(sorted(new_layers)) or "nothing"
    say(f"Kept from the model: {len(kept)} of {len(slots)} tensors, {share:.1%} of the weights. New: {new}.")
    if loosen:
        say("The kept weights are shrunk to the size of new ones, so that they learn as fast.")
    if freeze:
        _freeze(method, freeze, set(kept))


def _loosened(kept: Mapping[str, Tensor], method: Method) -> dict[str, Tensor]:
    """Weights grow as they train, and Adam's steps do not, so an old layer hardly moves. Shrunk, it keeps its
    direction, which holds most of what it knows.

    New doublings are made smooth, since kept layers would pass their checkerboard on.
    """
    result = dict(kept)
    for name, layer in method.named_modules():
        weight, bias = f"{name}.weight", f"{name}.bias"
        if weight in kept and isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            ratio = float(layer.weight.detach().norm() / kept[weight].float().norm().clamp(min=1e-12))
            result |= {key: min(ratio or KEPT_SHARE, 1) * kept[key] for key in (weight, bias) if key in kept}
        elif weight in kept and isinstance(layer, nn.BatchNorm2d):  # wakes channels that the old data had silenced
            result |= {weight: 1 + KEPT_SHARE * (kept[weight] - 1), bias: KEPT_SHARE * kept[bias]}
        elif isinstance(layer, nn.ConvTranspose2d) and layer.kernel_size == (4, 4):
            start_smooth(layer)
    return result


def _freeze(method: Method, count: int, kept: set[str]) -> None:
    """A new layer is random, so it learns, and a block of none but new layers does not count."""
    old = {weight for name, weight in method.named_parameters() if name in kept}
    blocks = [
        [weight for layer in block for weight in layer.parameters() if weight in old]
        for block in (method.input_blocks() if isinstance(method, GAN) else [])
    ]
    frozen = [block for block in blocks if block][:count]
    if not frozen:
        raise ZooError(f"The discriminator of this {method.name} keeps no block that could rest. Set freeze to 0.")
    for block in frozen:
        for weight in block:
            weight.requires_grad_(False)
    say(f"Frozen: the first {len(frozen)} of the discriminator's {sum(map(bool, blocks))} kept blocks.")
