"""Tensors to and from safetensors files."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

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
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise ZooError(f"In {path}, the tensor {name} holds NaN or infinity. {REMEDY}")
    return tensors


def check_tensors(found: Mapping[str, Tensor], expected: Mapping[str, Tensor], path: Path) -> None:
    for name, tensor in expected.items():
        if name not in found:
            raise ZooError(f"{path} lacks the tensor {name}. {REMEDY}")
        if found[name].shape != tensor.shape:
            shapes = f"{tuple(found[name].shape)}, but the config asks for {tuple(tensor.shape)}"
            raise ZooError(f"In {path}, the tensor {name} has the shape {shapes}. {REMEDY}")
    if extra := sorted(found.keys() - expected.keys()):
        raise ZooError(f"{path} holds the tensor {extra[0]}, which its architecture has no place for. {REMEDY}")
