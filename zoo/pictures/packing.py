"""Picture files to one file of uint8 pixels, decoded in parallel with little held in memory."""

import itertools
import math
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from zoo.console import progress
from zoo.pictures.decoding import Tones, decode, decode_frames, opaque
from zoo.pictures.formats import own_pixel_limit
from zoo.pictures.listing import Entry
from zoo.spec import Size

FILES_PER_TASK = 8
MOST_THREADS = 16  # each may hold a whole photograph
CHUNK_BYTES = 1 << 24
UNSEEN = np.array([255, 255, 255, 0], np.uint8)
FLOAT_OVERSHOOT = 1.5  # filters leave floats a little over their white of 1


class Packed(NamedTuple):
    shape: tuple[int, int, int, int]
    faults: list[tuple[int, str]]  # the places of the entries that were left out, and why
    lengths: list[int]  # the rows that each of the others fills


class Decoding(NamedTuple):
    keep_alpha: bool
    animations: bool  # all their frames, not just the first

    def at(self, size: Size) -> Callable[[IO[bytes], str], np.ndarray | Tones]:
        return lambda file, name: (decode_frames if self.animations else decode)(file, name, size, self.keep_alpha)


def read_each[Result](
    entries: Sequence[Entry], read: Callable[[IO[bytes], str], Result], per_task: int = FILES_PER_TASK
) -> Iterator[Result | str]:
    """For each entry in turn, what `read` makes of it, or the reason why it cannot be read."""

    def attempt(entry: Entry) -> Result | str:
        try:
            with entry.open() as file:
                return read(file, entry.name)
        except MemoryError:
            raise
        except Exception as error:  # Pillow's plugins report damage with every kind
            return getattr(error, "strerror", None) or str(error) or "it is damaged"

    threads, starts = min(os.cpu_count() or 1, MOST_THREADS), iter(range(0, len(entries), per_task))
    with own_pixel_limit(), ThreadPoolExecutor(threads) as pool, progress("Reading", len(entries)) as bar:
        pending: deque[Future[list[Result | str]]] = deque()
        while True:
            for start in itertools.islice(starts, 2 * threads - len(pending)):
                pending.append(pool.submit(list, map(attempt, entries[start : start + per_task])))
            if not pending:
                return
            yield from (results := pending.popleft().result())
            bar.update(len(results))


def pack(entries: Sequence[Entry], size: Size, decoding: Decoding, path: Path) -> Packed:
    """Write the readable pictures in order, with no more channels than the set needs."""
    keep_alpha, rows, lengths = decoding.keep_alpha, 0, []
    shape = (size.height, size.width, 4 if keep_alpha else 3)
    faults: list[tuple[int, str]] = []
    deep: list[tuple[int, float, bool]] = []
    coloured = see_through = False
    with path.open("w+b") as out, tempfile.TemporaryFile(dir=path.parent) as waiting:

        def write(row: int, pixels: np.ndarray) -> None:
            nonlocal coloured, see_through
            if keep_alpha:  # what lies under full transparency is arbitrary, and would be learnt
                pixels = np.where(pixels[..., 3:] == 0, UNSEEN, pixels)
            coloured = coloured or bool((pixels[..., :3] != pixels[..., :1]).any())
            see_through = see_through or bool((pixels[..., 3:] != 255).any())
            out.seek(row * math.prod(shape))
            out.write(pixels.tobytes())

        per_task = 1 if decoding.animations else FILES_PER_TASK
        for place, result in enumerate(read_each(entries, decoding.at(size), per_task)):
            if isinstance(result, str):
                faults.append((place, result))
                continue
            if isinstance(result, Tones):
                deep.append((rows, result.peak, result.fractional))
                np.save(waiting, result.colours)
                np.save(waiting, result.alpha)
            else:
                write(rows, result)
            lengths.append(1 if isinstance(result, Tones) else result.size // math.prod(shape))
            rows += lengths[-1]
        waiting.seek(0)
        whites = [_white([peak for _, peak, floats in deep if floats == kind], kind) for kind in (False, True)]
        for row, peak, fractional in deep:
            pixels = Tones(np.load(waiting), np.load(waiting), peak, fractional).pixels(whites[fractional])
            write(row, pixels if keep_alpha else opaque(pixels))
        kept = [0, *[1, 2] * coloured, *[3] * see_through]
        if len(kept) < shape[2]:
            _keep_channels(out, shape[2], kept)
    return Packed((rows, size.height, size.width, len(kept)), faults, lengths)


def _white(peaks: Sequence[float], fractional: bool) -> float:
    """The top of the fewest of 8, 10, ..., 16 bits that hold them all; or 1, for floats that keep to it."""
    brightest = max(peaks, default=0)
    if fractional and brightest <= FLOAT_OVERSHOOT:
        return 1
    return next((2**bits - 1 for bits in range(8, 17, 2) if brightest < 2**bits), brightest)


def _keep_channels(file: IO[bytes], channels: int, kept: list[int]) -> None:
    """In place: writing never overtakes reading."""
    done = 0
    while True:
        file.seek(done * channels)
        pixels = np.frombuffer(file.read(CHUNK_BYTES * channels), np.uint8).reshape(-1, channels)
        file.seek(done * len(kept))
        if not len(pixels):
            file.truncate()
            return
        file.write(pixels[:, kept].tobytes())
        done += len(pixels)
