"""Array files: .npz and IDX."""

import gzip
import math
import re
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from zoo import storage
from zoo.errors import ZooError
from zoo.pictures.collection import Pictures, check_volume, from_arrays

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
            return from_arrays(arrays["images"], arrays.get("labels"), path)
    except DAMAGE as error:
        raise ZooError(f"{path} is not a whole .npz of plain arrays ({error}). Save or copy it again.") from error


def write_npz(path: Path, **arrays: Any) -> None:
    # Given a name instead of a file, NumPy would add .npz to one that ends in .NPZ.
    with storage.atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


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
            check_volume(math.prod(shape), path)
            values = np.empty(shape, np.uint8)
            if file.readinto(values.data) != values.size or file.read(1):
                raise ValueError("its length differs from its header")
            return values
    except DAMAGE as error:
        raise ZooError(f"{path} is not a whole IDX file of bytes ({error}). Delete it and fetch it again.") from error
