"""Pictures or clips to a grid, a folder or an .npz."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from zoo import storage
from zoo.errors import ZooError
from zoo.pictures.arrays import stream_npz
from zoo.pictures.collection import Pictures
from zoo.pictures.decoding import as_image, opaque
from zoo.pictures.listing import is_vacant
from zoo.spec import Size

JPEG_SUFFIXES = (".jpg", ".jpeg")
GRID_SUFFIXES = (".png", *JPEG_SUFFIXES, ".webp")
GRID_GAP, GRID_BACKGROUND = 2, 255
MAX_GRID_SIDE = 16_000
FRAME_MILLISECONDS = 100


def grid(images: np.ndarray, columns: int | None = None) -> np.ndarray:
    """(N, H, W, C) pictures as one (H, W, C) sheet, row by row. Clips get a row each."""
    if images.ndim == 5:
        return grid(images.reshape(-1, *images.shape[2:]), images.shape[1])
    count, height, width, channels = images.shape
    columns = columns or math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    cells = np.full((rows * columns, height + GRID_GAP, width + GRID_GAP, channels), GRID_BACKGROUND, np.uint8)
    cells[:count, :height, :width] = images
    sheet = cells.reshape(rows, columns, *cells.shape[1:]).swapaxes(1, 2)
    return sheet.reshape(rows * (height + GRID_GAP), -1, channels)[:-GRID_GAP, :-GRID_GAP]


def save_picture(pixels: np.ndarray, path: Path) -> None:
    with storage.atomic(path) as partial:
        as_image(opaque(pixels) if path.suffix.lower() in JPEG_SUFFIXES else pixels).save(partial)


def save_animation(frames: Iterable[np.ndarray], path: Path) -> None:
    first, *others = (as_image(opaque(frame)) for frame in frames)
    with storage.atomic(path) as partial:
        first.save(partial, "GIF", save_all=True, append_images=others, duration=FRAME_MILLISECONDS, loop=0)


def save(batches: Iterable[np.ndarray], count: int, size: Size, frames: int | None, out: str) -> None:
    """Write `count` pictures or clips in the form that `out` names. It is checked before any is drawn."""
    path = Path(out).expanduser()
    suffix = path.suffix.lower()
    if out.endswith(("/", "\\")) or path.is_dir() or not suffix:
        _save_folder(batches, count, path)
    elif suffix == ".npz":
        stream_npz(path, batches, count)
    else:
        _check_grid(out, count, size, frames)
        save_grid(np.concatenate(list(batches)), out)


def save_grid(images: np.ndarray, out: str, columns: int | None = None) -> None:
    """Clips move in a GIF, and lie frame by frame in a row of any other picture."""
    shown, path = Pictures(images), Path(out).expanduser()
    _check_grid(out, len(shown), shown.size, shown.frames, columns)
    if path.suffix.lower() == ".gif":
        save_animation((grid(frame, columns) for frame in images.swapaxes(0, 1)), path)
    else:
        save_picture(grid(images, columns), path)


def _check_grid(out: str, count: int, size: Size, frames: int | None, columns: int | None = None) -> None:
    suffix, known = Path(out).suffix.lower(), (*[".gif"] * bool(frames), *GRID_SUFFIXES)
    if suffix not in known:
        raise ZooError(f"Cannot write a grid as {out}. End it in {', '.join(known)}; see --help for other forms.")
    columns = columns or math.ceil(math.sqrt(count))
    rows, columns = (count, frames) if frames and suffix != ".gif" else (math.ceil(count / columns), columns)
    if max(columns * (size.width + GRID_GAP), rows * (size.height + GRID_GAP)) > MAX_GRID_SIDE:
        raise ZooError(f"That grid is over {MAX_GRID_SIDE} pixels wide. Write a folder or an .npz, or lower -n.")


def _save_folder(batches: Iterable[np.ndarray], count: int, folder: Path) -> None:
    # Old pictures would be overwritten or, worse, scored together with the new ones.
    if not is_vacant(folder):
        raise ZooError(f"{folder} is not empty. Name a new folder, or empty this one.")
    folder.mkdir(parents=True, exist_ok=True)
    digits = max(6, len(str(count - 1)))
    for index, pixels in enumerate(pixels for batch in batches for pixels in batch):
        if pixels.ndim == 4:
            save_animation(pixels, folder / f"{index:0{digits}}.gif")
        else:
            as_image(pixels).save(folder / f"{index:0{digits}}.png")
