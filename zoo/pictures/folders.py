"""Folders of pictures, whose subfolders are classes."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from zoo.console import progress, say
from zoo.errors import ZooError
from zoo.pictures.collection import Pictures, check_volume
from zoo.pictures.decoding import UNREADABLE, decode, upright_size
from zoo.spec import MAX_SIDE, Size
from zoo.storage import RUN_MARKER

CLUTTER = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}
# Pictures that Pillow may lack a plugin for: they are reported rather than passed over in silence.
OTHER_PICTURE_SUFFIXES = {".avif", ".heic", ".heif", ".jxl"}
MOST_FAULTS_LISTED = 20
FILES_PER_TASK = 16

Result = TypeVar("Result")


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def is_vacant(path: Path) -> bool:
    """Nothing is there, or a folder of nothing but clutter."""
    return not path.exists() or all(is_clutter(entry.name) for entry in path.iterdir())


def read_files(path: Path, part: slice, size: Size | None, size_if_mixed: Size | None) -> Pictures:
    """One picture, or a folder's readable ones in sorted path order, at `size` or else at their common size."""
    folder, files = (path, _picture_files(path)[part]) if path.is_dir() else (path.parent, [path])
    size = size or _common_size(folder, files, size_if_mixed)
    check_volume(len(files) * size.width * size.height * 3, folder)
    decoded = _readable(folder, files, lambda path: decode(path, size))
    names = np.array([_printable(path.relative_to(folder).as_posix()) for path in decoded])
    return Pictures(_stacked(list(decoded.values())), *_classes(list(decoded)), names=names)


def picture_suffixes() -> set[str]:
    return OTHER_PICTURE_SUFFIXES | {
        suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN
    }


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _picture_files(folder: Path) -> list[Path]:
    suffixes = picture_suffixes()
    files: list[Path] = []
    for place, subfolders, names in os.walk(folder, followlinks=True):
        here = Path(place)
        loops = here.is_symlink() and here.resolve() in {parent.resolve() for parent in here.parents}
        if loops or (RUN_MARKER in names and here != folder):  # a run's own sample grids are not data
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not is_clutter(name)]
        files += [here / name for name in names if not is_clutter(name) and Path(name).suffix.lower() in suffixes]
    return sorted(files, key=Path.as_posix)


def _common_size(folder: Path, files: list[Path], size_if_mixed: Size | None) -> Size:
    sizes = set(_readable(folder, files, upright_size, report=False).values())
    if len(sizes) == 1 and max(only := sizes.pop()) <= MAX_SIDE:
        return only
    if size_if_mixed is None:
        raise ZooError(f"The pictures in {folder} differ in size or exceed {MAX_SIDE} pixels. Choose one with --size.")
    return size_if_mixed


def _readable(
    folder: Path, files: list[Path], read: Callable[[Path], Result], report: bool = True
) -> dict[Path, Result]:
    results: dict[Path, Result] = {}
    faults: dict[Path, Exception] = {}

    def read_some(start: int) -> int:
        for path in (some := files[start : start + FILES_PER_TASK]):
            try:
                results[path] = read(path)
            except UNREADABLE as error:
                faults[path] = error
        return len(some)

    with ThreadPoolExecutor(os.cpu_count()) as pool, progress("Reading", len(files)) as bar:
        for count in pool.map(read_some, range(0, len(files), FILES_PER_TASK)):
            bar.update(count)
    if faults and (report or not results):
        lines = [f"  {path.relative_to(folder)}: {faults[path]}" for path in sorted(faults)[:MOST_FAULTS_LISTED]]
        say("\n".join([f"Left out {len(faults)} unreadable of {len(files)} files in {folder}:", *lines]))
    if not results:
        raise ZooError(f"There are no readable pictures in {folder}. Add some (PNG, JPEG, ...), or name other data.")
    return {path: results[path] for path in files if path in results}


def _stacked(decoded: list[np.ndarray]) -> np.ndarray:
    """One uint8 array. Deep gray pictures share one scale: the fewest of 8, 10, ..., 16 bits that hold them all."""
    brightest = max((pixels.max() for pixels in decoded if pixels.dtype != np.uint8), default=0)
    white = next((2**bits - 1 for bits in range(8, 17, 2) if brightest < 2**bits), brightest)
    images = np.empty((len(decoded), *decoded[0].shape[:2], max(pixels.shape[2] for pixels in decoded)), np.uint8)
    for image, pixels in zip(images, decoded, strict=True):
        image[:] = pixels if pixels.dtype == np.uint8 else np.rint(pixels * (255 / white))
    return images


def _classes(files: list[Path]) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Labels from the first level of subfolders that tells pictures apart, if every picture is in one."""
    top = Path(os.path.commonpath([path.parent for path in files]))
    if any(path.parent == top for path in files):
        return None, ()
    subfolders = [_printable(path.relative_to(top).parts[0]) for path in files]
    names, labels = np.unique(subfolders, return_inverse=True)
    return labels.astype(np.int64), tuple(names.tolist())
