"""Decoded pictures on disk, so that files are decoded once and a set need not fit in memory."""

import hashlib
import json
import math
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo import storage
from zoo.console import say
from zoo.errors import ZooError
from zoo.pictures.collection import check_volume
from zoo.pictures.listing import Listing
from zoo.pictures.packing import Decoding, Packed, pack, read_each
from zoo.spec import Size

DECODING_VERSION = 1  # raised whenever a file would give other pixels than before
PIXELS, INDEX, ORIGIN = "pixels.uint8", "index.json", "origin"
MOST_BYTES_IN_MEMORY = 256 << 20


def decoded(
    listing: Listing, request: object, size: Callable[[], Size], decoding: Decoding
) -> tuple[np.ndarray, Packed]:
    """The readable pictures, mapped from the cache. `request` tells what else is cached for the same place apart."""
    place = str(listing.place.resolve())
    stamp = _digest([DECODING_VERSION, [(entry.name, entry.stamp) for entry in listing.entries]])
    with _root() as root:
        folder = root / _digest([place, request, decoding])
        folder.mkdir(exist_ok=True)
        with FileLock(folder / ".lock"):  # the processes of one job share the work
            packed = _stored(folder, stamp)
            if packed is None or _any_mended(listing, packed, decoding):
                storage.write_json(folder / ORIGIN, place)
                _drop_orphans(root)
                packed = _store(folder, stamp, listing, size(), decoding)
            return _mapped(folder / PIXELS, packed.shape), packed


def gathered(parts: Iterable[bytes], shape: tuple[int, ...], where: object) -> np.ndarray:
    """An array of these bytes. A large one is mapped from a file that goes when the array does."""
    if math.prod(shape) <= MOST_BYTES_IN_MEMORY:
        return np.frombuffer(bytearray().join(parts), np.uint8).reshape(shape)
    with _root() as root, tempfile.TemporaryFile(dir=root) as file:
        _check_room(math.prod(shape), root, where)
        file.writelines(parts)
        file.flush()
        return np.asarray(np.memmap(file, np.uint8, "r", shape=shape))


@contextmanager
def _root() -> Iterator[Path]:
    root = storage.home() / "pictures"
    try:
        root.mkdir(0o700, parents=True, exist_ok=True)  # they may be private
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        say(f"Decoded pictures cannot be cached ({error}). Set ZOO_HOME to a writable folder.")
    else:
        yield root
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _mapped(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r", shape=shape)) if shape[0] else np.empty(shape, np.uint8)


def _stored(folder: Path, stamp: str) -> Packed | None:
    with suppress(OSError, ValueError):
        stored_stamp, shape, faults, lengths = json.loads((folder / INDEX).read_bytes())
        if stored_stamp == stamp and (folder / PIXELS).stat().st_size == math.prod(shape):
            return Packed(tuple(shape), [(place, reason) for place, reason in faults], lengths)
    return None


def _any_mended(listing: Listing, packed: Packed, decoding: Decoding) -> bool:
    """A file may become readable without changing: a decoder is installed, or a network drive comes back."""
    size, failed = Size(packed.shape[2], packed.shape[1]), [listing.entries[place] for place, _ in packed.faults]
    results = read_each(failed, decoding.at(size))
    return sum(isinstance(result, str) for result in results) < len(failed)


def _store(folder: Path, stamp: str, listing: Listing, size: Size, decoding: Decoding) -> Packed:
    for old in (folder / INDEX, folder / PIXELS, *folder.glob(f"{storage.PARTIAL_PREFIX}*")):
        old.unlink(missing_ok=True)  # a run that has mapped the old pixels keeps them
    _check_room(
        len(listing.entries) * math.prod(size) * (3 + decoding.keep_alpha), folder, f"{listing.place} at {size}"
    )
    with storage.atomic(folder / PIXELS) as partial:
        packed = pack(listing.entries, size, decoding, partial)
    storage.write_json(folder / INDEX, [stamp, *packed])
    return packed


def _check_room(needed: int, folder: Path, where: object) -> None:
    check_volume(needed, where)
    if needed > (free := shutil.disk_usage(folder).free):
        raise ZooError(
            f"{where} needs {needed / 2**30:,.1f} GiB in the cache, and its disk has {free / 2**30:,.1f} free. "
            "Set ZOO_HOME to a larger disk, or use fewer pictures or a smaller --size."
        )


def _drop_orphans(root: Path) -> None:
    """Pictures that were deleted should not live on here."""
    for origin in root.glob(f"*/{ORIGIN}"):
        with suppress(OSError, ValueError):
            if not Path(json.loads(origin.read_bytes())).exists():
                shutil.rmtree(origin.parent)
