"""The values behind a pickled tensor. torch reads this format only if it may also run any code that it holds."""

import io

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.models.importing.pickles import Bounded, instructions

HEADER = ("magic number", "version", "machine", "description", "keys")  # one pickle each; a count and the values follow
LONGEST_HEADER, COUNT_BYTES = 512, 8
CALLS = ("REDUCE", "NEWOBJ", "BUILD")
INTEGERS = ("BININT", "BININT1", "BININT2", "LONG1")
TYPES = {
    "torch HalfStorage": torch.float16,
    "torch BFloat16Storage": torch.bfloat16,
    "torch FloatStorage": torch.float32,
    "torch DoubleStorage": torch.float64,
}


def read_storage(content: bytes) -> Tensor:
    file, names, counts = Bounded(io.BytesIO(content)), [], []
    for part in HEADER:
        for name, argument in instructions(file):
            if name in CALLS or file.tell() > LONGEST_HEADER:
                raise ZooError("a tensor holds more than plain values. Nothing was run")
            if name == "GLOBAL":
                names.append(argument)
            elif part == "description" and name in INTEGERS:
                counts.append(argument)
    if len(names) != 1 or names[0] not in TYPES:
        raise ZooError("a tensor holds something other than floating-point values. Nothing was run")
    dtype = TYPES[names[0]]
    length = max([int.from_bytes(file.read(COUNT_BYTES), "little"), *counts]) * dtype.itemsize
    if length > file.size - file.tell():
        raise ZooError("a tensor declares more values than it holds")
    return torch.frombuffer(bytearray(file.read(length)), dtype=dtype)
