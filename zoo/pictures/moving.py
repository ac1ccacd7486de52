"""Clips of small pictures that bounce about a frame, after Srivastava et al. 2015, arXiv:1502.04681."""

import numpy as np

from zoo.pictures.collection import Pictures

CLIPS, FRAMES, SIDE = 10_000, 16, 32
TRIM = 2  # of the empty margin of each picture, which then shrinks to 3/4
FINE = 16  # places and speeds count in such parts of a pixel
SLOWEST, FASTEST = 8, 32


def bouncing(pictures: Pictures, seed: int) -> Pictures:
    """One picture in each clip. Whole numbers alone are used, so that every machine makes the same pixels."""
    pictures = pictures[:CLIPS]
    sprites = _shrunk(pictures.images[:, TRIM:-TRIM, TRIM:-TRIM, 0])
    count, side, _ = sprites.shape
    room = FINE * (SIDE - side)
    start, speed = (np.random.Philox(seed).random_raw((2, count, 2, 1)) >> 1).astype(np.int64)
    travelled = start % (2 * room) + (SLOWEST + speed % (FASTEST - SLOWEST + 1)) * np.arange(FRAMES)
    corners = (np.abs(travelled % (2 * room) - room) + FINE // 2) // FINE  # a path folded at the walls
    clips = np.zeros((count, FRAMES, SIDE, SIDE), np.uint8)
    places = np.lib.stride_tricks.sliding_window_view(clips, (side, side), (2, 3), writeable=True)
    places[np.arange(count)[:, None], np.arange(FRAMES), corners[:, 0], corners[:, 1]] = sprites[:, None]
    return Pictures(clips[..., None], pictures.labels)


def _shrunk(images: np.ndarray) -> np.ndarray:
    """To 3/4 of their side, by the mean over each new pixel's area."""
    side = images.shape[1]
    cover = np.eye(side, dtype=np.int32).repeat(3, 0).reshape(-1, 4, side).sum(1)
    return ((cover @ images @ cover.T + 8) // 16).astype(np.uint8)
