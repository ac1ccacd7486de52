"""Tensors to and from safetensors files."""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from zoo import storage
from zoo.errors import ZooError

REMEDY = "Copy or download the model again."


def write_tensors(tensors: Mapping[str, Tensor], path: Path, half: bool = False) -> None:
    """With `half`, matrices and kernels are stored as float16. Vectors take no room, and may not fit its range."""
    stored = {name: tensor.half() if half and _fits_half(tensor) else tensor for name, tensor in tensors.items()}
    with storage.atomic(path) as partial:
        partial.write_bytes(save({name: tensor.detach().cpu().contiguous() for name, tensor in stored.items()}))


def _fits_half(tensor: Tensor) -> bool:
    return tensor.ndim > 1 and tensor.is_floating_point() and bool(tensor.half().isfinite().all())


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        tensors = load(path.read_bytes())
    except SafetensorError as error:
        raise ZooError(f"{path} is truncated or is not a safetensors file ({error}). {REMEDY}") from error
    check_finite(tensors, path)
    return tensors


def check_finite(tensors: Mapping[str, Tensor], path: object) -> None:
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise ZooError(f"In {path}, the tensor {name} holds NaN or infinity. {REMEDY}")


def check_tensors(found: Mapping[str, Tensor], expected: Mapping[str, Tensor], path: object) -> None:
    for name, tensor in expected.items():
        if name not in found:
            raise ZooError(f"{path} lacks the tensor {name}. {REMEDY}")
        if found[name].shape != tensor.shape:
            shapes = f"{tuple(found[name].shape)}, but the config asks for {tuple(tensor.shape)}"
            raise ZooError(f"In {path}, the tensor {name} has the shape {shapes}. {REMEDY}")
    if extra := sorted(found.keys() - expected.keys()):
        raise ZooError(f"{path} holds the tensor {extra[0]}, which its architecture has no place for. {REMEDY}")


class _NoInitialisation(TorchFunctionMode):
    """Skips `nn.init`, whose `normal_` takes a second to import its meta kernel."""

    def __torch_function__(self, func, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]
        if getattr(func, "__module__", None) == "torch.nn.init":
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


def filled[Network: nn.Module](build: Callable[[], Network], tensors: Mapping[str, Tensor], path: object) -> Network:
    """A network in eval mode with exactly these tensors."""
    # Built without memory: a config cannot make us allocate more than its weights file holds.
    with torch.device("meta"), _NoInitialisation():
        network = build()
    slots = network.state_dict()
    check_tensors(tensors, slots, path)
    laid_out = {
        name: torch.empty_strided(slot.shape, slot.stride(), dtype=slot.dtype, device="cpu").copy_(tensors[name])
        for name, slot in slots.items()
    }
    network.load_state_dict(laid_out, assign=True)
    return network.eval()
