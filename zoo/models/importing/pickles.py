"""Read a pickle as data. No name in it is imported or called: an object becomes a `Record` of what it would be.

Python's own unpickler is not used, since it allocates whatever sizes a file declares and hashes whatever keys it nests.
"""

import os
import pickletools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from zoo.errors import ZooError

MAX_FILE_BYTES = 8 << 30
MAX_INSTRUCTIONS = 1_000_000
LONGEST_KEPT_BYTES = 256  # longer ones stay in the file until they are wanted

TENSORFLOW_NETWORKS = ("dnnlib.tflib.network.Network", "tfutil.Network", "network.Network")
_MEMBERS = {
    "builtins": "set frozenset bytearray",
    "collections": "OrderedDict",
    "_codecs": "encode",
    "numpy": "dtype ndarray",
    "numpy.core.multiarray": "scalar _reconstruct",
    "numpy.core.numeric": "_frombuffer",
    "torch": "float16 bfloat16 float32 float64 Size device",
    "torch._utils": "_rebuild_tensor_v2 _rebuild_parameter _rebuild_parameter_with_state",
    "torch.storage": "_load_from_bytes",
    "torch.nn.modules.container": "ModuleList",
    "torch.nn.modules.conv": "Conv2d",
    "torch.nn.modules.linear": "Linear",
    "dnnlib.util": "EasyDict",
    "torch_utils.persistence": "_reconstruct_persistent_obj",
    "training.networks": "Generator Discriminator",
    "R3GAN.Networks": "Generator Discriminator GeneratorStage DiscriminatorStage GenerativeBasis DiscriminativeBasis "
    "UpsampleLayer DownsampleLayer ResidualBlock Convolution",
    "R3GAN.Resamplers": "InterpolativeUpsamplerCUDA InterpolativeDownsamplerCUDA "
    "InterpolativeUpsamplerReference InterpolativeDownsamplerReference",
    "R3GAN.FusedOperators": "BiasedActivationCUDA BiasedActivationReference",
}
KNOWN_NAMES = {f"{module}.{name}" for module, names in _MEMBERS.items() for name in names.split()}
DICTIONARIES = ("collections.OrderedDict", "dnnlib.util.EasyDict")

CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE", "SHORT_BINSTRING"}
BYTES = {"SHORT_BINBYTES": 2, "BINBYTES": 5, "BINBYTES8": 9, "BYTEARRAY8": 9}  # the length of each one's header


@dataclass(eq=False, repr=False)
class Record:
    """A name; or, with `arguments`, what calling it would have made."""

    name: str
    arguments: tuple[Any, ...] | None = None
    state: Any = None


@dataclass(frozen=True)
class Span:
    """Bytes that are still in the file."""

    start: int
    length: int


class Bounded:
    """A file that sets aside no more memory for a read than it has bytes left."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, file.seek(0, os.SEEK_END)
        self.tell, self.seek = file.tell, file.seek
        file.seek(0)

    def read(self, count: int) -> bytes:
        if count > self.size - self.tell():
            raise EOFError("it ends too early")
        return self.file.read(count)

    def readline(self) -> bytes:
        return self.file.readline(LONGEST_KEPT_BYTES)


def instructions(file: Bounded) -> Iterator[tuple[str, Any]]:
    """Those of the next pickle in the file."""
    for count, (code, argument, place) in enumerate(pickletools.genops(file)):  # type: ignore[arg-type]
        if count == MAX_INSTRUCTIONS:
            raise ZooError(f"it holds more than the limit of {MAX_INSTRUCTIONS:,} pickle instructions")
        if code.name in BYTES and argument is not None and len(argument) > LONGEST_KEPT_BYTES:
            argument = Span((place or 0) + BYTES[code.name], len(argument))
        yield code.name, argument


def read_pickle(file: Bounded) -> Any:
    if file.size > MAX_FILE_BYTES:
        raise ZooError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
    reader = _Reader()
    for name, argument in instructions(file):
        reader.follow(name, argument)
    return reader.stack.pop()


def _named(module: Any, name: Any) -> Record:
    if not isinstance(module, str) or not isinstance(name, str):
        raise ValueError("a name is not text")
    full = f"{module[:100]}.{name[:100]}"
    if full in TENSORFLOW_NETWORKS:
        raise ZooError(
            "it is from the TensorFlow era of StyleGAN. For StyleGAN2, convert it with `python legacy.py "
            "--source=OLD.pkl --dest=NEW.pkl` of NVlabs/stylegan2-ada-pytorch, and load the result. That script runs "
            "any code that the file holds, so use it only on a file that you trust"
        )
    known = full.replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
    if known not in KNOWN_NAMES:
        raise ZooError(
            f"it names {full!r}, which is not among the plain data types that the zoo reads. Nothing was run"
        )
    return Record(known)


class _Reader:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.marked: list[list[Any]] = []
        self.memo: dict[int, Any] = {}

    def follow(self, name: str, argument: Any) -> None:
        stack = self.stack
        if name in LITERALS or name in BYTES or name in CONSTANTS:
            stack.append(CONSTANTS.get(name, argument))
        elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            self.memo[len(self.memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(self.memo[argument])
        elif name == "MARK":
            self.marked.append(stack)
            self.stack = []
        elif name in ("EMPTY_LIST", "EMPTY_SET", "EMPTY_DICT"):
            stack.append({} if name == "EMPTY_DICT" else [])
        elif name in ("TUPLE", "FROZENSET", "TUPLE1", "TUPLE2", "TUPLE3"):
            items = self._take(int(name[-1]) if name[-1].isdigit() else None)
            self.stack.append(tuple(items))
        elif name in ("APPEND", "APPENDS", "ADDITEMS"):
            items = self._take(1 if name == "APPEND" else None)
            self.stack[-1].extend(items)
        elif name in ("SETITEM", "SETITEMS"):
            self._set_items(self._take(2 if name == "SETITEM" else None))
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            stack.append(_named(*(argument.split(" ", 1) if name == "GLOBAL" else self._take(2))))
        elif name in ("REDUCE", "NEWOBJ"):
            maker, arguments = self._take(2)
            stack.append({} if maker.name in DICTIONARIES else Record(maker.name, arguments))
        elif name == "BUILD":
            state = stack.pop()
            if isinstance(stack[-1], Record):
                stack[-1].state = state
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ZooError(f"it uses the pickle instruction {name}, which no supported model file does")

    def _take(self, count: int | None) -> list[Any]:
        """The last `count` items, or all since the last mark."""
        if count is None:
            items, self.stack = self.stack, self.marked.pop()
            return items
        return [self.stack.pop() for _ in range(count)][::-1]

    def _set_items(self, items: list[Any]) -> None:
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not (isinstance(key, str) or (isinstance(key, int) and abs(key) < 2**31)):
                raise ValueError("a key is neither text nor a small number")
            self.stack[-1][key] = value
