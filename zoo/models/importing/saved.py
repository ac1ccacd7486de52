"""A pickled `nn.Module`, as settings and tensors to look up by name."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from zoo.errors import ZooError
from zoo.models.importing.pickles import Bounded, Record, Span
from zoo.models.importing.storages import read_storage

MAX_ENTRIES, MAX_DEPTH, LONGEST_PATH = 20_000, 16, 256
SCALAR_TYPES = ("b1", "i4", "i8", "f4", "f8")
_REQUIRED = object()


class Tensors:
    """Reads tensors from the file. Together they may not hold more values than it has room for."""

    def __init__(self, file: Bounded) -> None:
        self.file, self.values_left, self.bytes_left = file, file.size // 2, 4 * file.size
        self.seen: dict[str, Tensor] = {}  # by path
        self.modules: set[str] = set()
        self.entries = 0

    def count(self, path: str, entries: int) -> None:
        """A file can share one module between many parents, or make it its own child."""
        if path not in self.modules:
            self.modules.add(path)
            self.entries += entries
        if self.entries > MAX_ENTRIES or path.count(".") > MAX_DEPTH or len(path) > LONGEST_PATH:
            raise ZooError(f"it is past the limit of {MAX_ENTRIES:,} modules and tensors, nested {MAX_DEPTH} deep")

    def read(self, record: Record) -> Tensor:
        if record.name.startswith("torch._utils._rebuild_parameter"):
            record = _arguments(record)[0]
        stored, offset, shape, strides = _arguments(record)[:4]
        if record.name != "torch._utils._rebuild_tensor_v2" or len(shape) > 4:
            raise ValueError("a weight is not a plain tensor")
        if not all(isinstance(side, int) and side > 0 for side in shape):
            raise ValueError("a tensor has no proper shape")
        self.values_left -= math.prod(shape)
        if self.values_left < 0:
            raise ZooError("its tensors declare more values than the file has room for")
        return self._storage(_arguments(stored)[0]).as_strided(shape, strides, offset).float()

    def _storage(self, packed: Any) -> Tensor:
        content = self.bytes_of(packed)
        self.bytes_left -= len(content)
        if self.bytes_left < 0:
            raise ZooError("its tensors declare more values than the file has room for")
        return read_storage(content)

    def bytes_of(self, packed: Any) -> bytes:
        if isinstance(packed, Span):
            self.file.seek(packed.start)
            return self.file.read(packed.length)
        if isinstance(packed, Record) and packed.name == "_codecs.encode":  # bytes, in the oldest protocol
            return _arguments(packed)[0].encode("latin-1")
        return bytes(memoryview(packed))


def _arguments(record: Record) -> tuple[Any, ...]:
    if not isinstance(record.arguments, tuple):
        raise ValueError(f"{record.name} has no arguments")
    return record.arguments


class Saved:
    """One module. Its source code, if the file holds any, is never looked at."""

    def __init__(self, record: Record, tensors: Tensors, path: str) -> None:
        embedded = _arguments(record)[0] if record.name.endswith("_reconstruct_persistent_obj") else None
        self.state: dict[str, Any] = record.state if embedded is None else embedded["state"]
        self.tensors, self.path = tensors, path
        tensors.count(path, sum(len(self.state[kind]) for kind in ("_modules", "_parameters", "_buffers")))
        self.children = {name: child for name, child in self.state["_modules"].items() if child is not None}
        own = (*self.state["_parameters"].items(), *self.state["_buffers"].items())
        self.own = {name: tensor for name, tensor in own if tensor is not None}

    def __contains__(self, name: str) -> bool:
        return name in self.children or name in self.own

    def __getitem__(self, name: str) -> Saved:
        if name not in self.children:
            raise ZooError(f"it has no {self.path}.{name}, so its network is not one that the zoo knows")
        return Saved(self.children[name], self.tensors, f"{self.path}.{name}")

    def __iter__(self) -> Iterator[Saved]:
        return (self[name] for name in self.children)

    def setting(self, name: str, default: Any = _REQUIRED) -> Any:
        """A number or a word that the module holds, or that it was built with."""
        value = self.state.get(name, self.state.get("_init_kwargs", {}).get(name, default))
        if isinstance(value, Record) and value.name == "numpy.core.multiarray.scalar":
            kind, packed = _arguments(value)
            if _arguments(kind)[0] in SCALAR_TYPES:
                value = np.frombuffer(self.tensors.bytes_of(packed), _arguments(kind)[0]).item()
        if not isinstance(value, int | float | str | None):
            raise ZooError(f"it has no plain {self.path}.{name}, so its network is not one that the zoo knows")
        return value

    def tensor(self, name: str) -> Tensor:
        if name not in self.own:
            raise ZooError(f"it lacks the tensor {self.path}.{name}")
        path = f"{self.path}.{name}"
        if path not in self.tensors.seen:
            self.tensors.seen[path] = self.tensors.read(self.own[name])
        return self.tensors.seen[path]

    def check_all_read(self) -> None:
        """A tensor that nothing has a use for means a changed network, which would silently draw something else."""
        for module in self.descendants():
            if unread := [name for name in module.own if f"{module.path}.{name}" not in self.tensors.seen]:
                raise ZooError(f"it holds the tensor {module.path}.{unread[0]}, which the original network has not")

    def descendants(self) -> Iterator[Saved]:
        """Itself and every module below it."""
        yield self
        for child in self:
            yield from child.descendants()
