"""Animations, frame folders and arrays to clips of one length."""

import re
import statistics
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from zoo.console import say
from zoo.errors import ZooError
from zoo.pictures.cache import gathered
from zoo.pictures.collection import Pictures
from zoo.spec import CLIP_DATA, MAX_FRAMES

USUAL_FRAMES = 16

Frames = int | Literal["auto"] | None  # None asks for no clips; "auto" for the length that suits the data


def checked_frames(frames: Any) -> Frames:
    if frames is None or frames == "auto":
        return frames
    if not (str(frames).isdecimal() and 2 <= int(frames) <= MAX_FRAMES):
        raise ZooError(f"A clip has from 2 to {MAX_FRAMES} frames, not {frames!r}. Give such a number, or auto.")
    return int(frames)


def recut(clips: Pictures, frames: Frames) -> Pictures:
    """An array keeps its length, unless another is asked for."""
    if frames is None or frames == "auto" or frames == clips.frames:
        return clips
    if not clips.frames:
        raise ZooError(f"This array holds single pictures, not clips. Leave out --frames, or give {CLIP_DATA}.")
    if frames > clips.frames:
        raise ZooError(f"These clips have {clips.frames} frames, not {frames}. Lower --frames, or leave it out.")
    pieces = clips.frames // frames
    kept = (clip[: pieces * frames].tobytes() for clip in clips.images)
    images = gathered(kept, (len(clips) * pieces, frames, *clips.images.shape[2:]), "The clips")
    labels = None if clips.labels is None else clips.labels.repeat(pieces, 0)
    return replace(clips, images=images, labels=labels, names=np.arange(len(clips)).repeat(pieces))


def clips_of_files(pictures: Pictures, frames: Frames) -> Pictures:
    """Each video is cut into as many whole clips as it holds. `pictures` has a row, and a name, for every frame."""
    videos = _videos(pictures)
    lengths = [len(rows) for rows in videos.values() if len(rows) > 1]
    if not lengths:
        raise ZooError(f"There are only single pictures here. Give {CLIP_DATA}.")
    length = frames if isinstance(frames, int) else min(USUAL_FRAMES, statistics.median_low(lengths))
    if length > max(lengths):
        raise ZooError(f"The longest video here has {max(lengths)} frames, not {length}. Lower --frames.")
    short = [
        (name, f"it has {len(rows)} of a clip's {length} frames") for name, rows in videos.items() if len(rows) < length
    ]
    if short:
        say(
            f"Left out {len(short):,} videos of under {length} frames, such as {short[0][0]}. --frames sets the length."
        )
    pieces = [
        (name, rows[start : start + length])
        for name, rows in videos.items()
        for start in range(0, len(rows) - length + 1, length)
    ]
    shape = (len(pieces), length, *pictures.images.shape[1:])
    images = gathered((pictures.images[rows].tobytes() for _, rows in pieces), shape, "The clips")
    names = np.array([name for name, _ in pieces])
    return Pictures(images, names=names, left_out=tuple(sorted([*pictures.left_out, *short])))


def _videos(pictures: Pictures) -> dict[str, list[int]]:
    """The rows of each animation, and of each folder of stills. A still among animations is one that does not move."""
    assert pictures.names is not None
    files: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(pictures.names.tolist()):
        files[name].append(row)
    stills = Counter(_folder(name) for name, rows in files.items() if len(rows) == 1)
    animations = Counter(_folder(name) for name, rows in files.items() if len(rows) > 1)
    videos: dict[str, list[int]] = defaultdict(list)
    for name in sorted(files, key=_by_number):
        is_frame = len(files[name]) == 1 and stills[_folder(name)] > animations[_folder(name)]
        videos[_folder(name) if is_frame else name] += files[name]
    if folders := [name for name in videos if name.endswith("/")]:
        say(
            f"The pictures of a folder count as the frames of a video, in {len(folders):,} folders such as {folders[0]}"
        )
    return videos


def _folder(name: str) -> str:
    return f"{name.rpartition('/')[0] or '.'}/"


def _by_number(name: str) -> list[Any]:
    """So that frame2 comes before frame10."""
    return [int(part) if place % 2 else part.casefold() for place, part in enumerate(re.split(r"(\d+)", name))]
