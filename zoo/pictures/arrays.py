"""Array files: .npz and IDX."""

import gzip
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo import storage
from zoo.errors import ZooError
from zoo.pictures.cache import gathered
from zoo.pictures.collection import Pictures, check_volume, from_arrays
from zoo.pictures.packing import CHUNK_BYTES

IDX_PREFIXES = {"train": "train", "test": "(?:t10k|test)"}
IDX_UNSIGNED_BYTES = b"\0\0\x08"
DAMAGE = (ValueError, EOFError, MemoryError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, struct.error)


def read_npz(path: Path) -> Pictures:
    try:
        with zipfile.ZipFile(path) as archive:
            check_volume(sum(member.file_size for member in archive.infolist()), path)
        with np.load(path, allow_pickle=False) as arrays:
            if "images" not in arrays:
                raise ZooError(f"{path} holds {arrays.files}, but no `images`. Save it with np.savez(images=...).")
            pictures = from_arrays(_images_of(arrays, path), arrays.get("labels"), path)
            return _with_class_names(pictures, arrays["classes"]) if "classes" in arrays else pictures
    except DAMAGE as error:
        raise ZooError(f"{path} is not a whole .npz of plain arrays ({error}). Save or copy it again.") from error


def _with_class_names(pictures: Pictures, names: np.ndarray) -> Pictures:
    """An array of that name that does not name the indices is some other tool's, and is passed over."""
    numbered = pictures.classes and pictures.classes == tuple(map(str, range(len(pictures.classes))))
    fits = names.ndim == 1 and names.dtype.kind == "U" and len(names) >= len(pictures.classes)
    return replace(pictures, classes=tuple(names.tolist())) if numbered and fits else pictures


def _images_of(arrays: Any, path: Path) -> np.ndarray:
    """Plain bytes are streamed, so that they need not fit in memory."""
    with arrays.zip.open(next(name for name in arrays.zip.namelist() if name in ("images.npy", "images"))) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
            if dtype == np.uint8 and not by_columns:
                return _bytes_of(file, shape, path)
    return arrays["images"]


def _bytes_of(file: Any, shape: tuple[int, ...], path: Path) -> np.ndarray:
    def parts() -> Iterator[bytes]:
        left = math.prod(shape)
        while left and (part := file.read(min(left, CHUNK_BYTES))):
            left -= len(part)
            yield part
        if left or file.read(1):
            raise ValueError("its length differs from its header")

    return gathered(parts(), shape, path)


def write_npz(path: Path, **arrays: Any) -> None:
    # Given a name instead of a file, NumPy would add .npz to one that ends in .NPZ.
    with storage.atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def stream_npz(path: Path, batches: Iterable[np.ndarray], count: int) -> None:
    """Write batches of `count` pictures in all as `images`, with no more than one in memory."""
    with (
        storage.atomic(path) as partial,
        zipfile.ZipFile(partial, "w") as archive,
        archive.open("images.npy", "w", force_zip64=True) as file,
    ):
        for index, batch in enumerate(batches):
            if not index:
                header = {"descr": batch.dtype.str, "fortran_order": False, "shape": (count, *batch.shape[1:])}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(batch.tobytes())


def find_idx(folder: Path, split: str, kind: str = "images") -> Path | None:
    """The file of a split that holds `kind`, "images" or "labels", packed or not."""
    name = re.compile(rf"(?:[^.].*-)?{IDX_PREFIXES[split]}-{kind}[-.]idx\d-ubyte(?:\.gz)?", re.IGNORECASE)
    found = sorted(path for path in folder.iterdir() if name.fullmatch(path.name) and path.is_file())
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise ZooError(f"{folder} holds both {found[0].name} and {found[-1].name}. Give each set its own folder.")
    return found[0] if found else None


def read_idx_folder(folder: Path, split: str) -> Pictures:
    images, labels = find_idx(folder, split), find_idx(folder, split, "labels")
    if images is None:
        raise ZooError(f"{folder} has no IDX images for the {split} split. Add them, or name the other split.")
    return from_arrays(_read_idx(images), _read_idx(labels) if labels else None, folder)


def _read_idx(path: Path) -> np.ndarray:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            magic, rank = struct.unpack("3sB", file.read(4))
            if magic != IDX_UNSIGNED_BYTES:
                raise ValueError("it does not start like one")
            shape = struct.unpack(f">{rank}I", file.read(4 * rank))
            return _bytes_of(file, shape, path)
    except DAMAGE as error:
        raise ZooError(f"{path} is not a whole IDX file of bytes ({error}). Delete it and fetch it again.") from error
