"""What networks need to know about a data set."""

import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from zoo.errors import ZooError
from zoo.validation import Fields

MIN_SIDE, MAX_SIDE = 8, 1024
MAX_FRAMES = 1024
MAX_CLASSES = 50_000
MAX_VECTOR_LENGTH = 16_384
CLIP_DATA = "moving-mnist, a folder of animated GIFs or of frame folders, or an .npz of (N, T, H, W, C)"


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @classmethod
    def parse(cls, size: SizeLike) -> Size:
        """Read 64, "64", "96x64" or (96, 64), width first."""
        text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX\u00d7]\s*(\d{1,9})\s*)?", text)
        if not match:
            raise ZooError(f"Cannot read the size {size!r}. Write one side (64) or width and height (96x64).")
        asked = cls(int(match[1]), int(match[2] or match[1]))
        nearest = cls(*(min(max(side, MIN_SIDE), MAX_SIDE) for side in asked))
        if asked != nearest:
            raise ZooError(f"Sides run from {MIN_SIDE} to {MAX_SIDE} pixels, so not {asked}. Try --size {nearest}.")
        return asked


SizeLike = int | str | tuple[int, int]


def is_one_hot(rows: Any) -> bool:
    """Whether the rows of an array or a tensor name classes, each by a single 1."""
    return bool(((rows == 0) | (rows == 1)).all() and (rows.sum(1) == 1).all())


class Vectors(Fields):
    """Labels that are real vectors, such as attributes or embeddings, described entry by entry."""

    mean: tuple[float, ...] = Field(min_length=1, max_length=MAX_VECTOR_LENGTH)
    deviation: tuple[Annotated[float, Field(ge=0)], ...]
    # For each entry, the only two values that it takes, such as (0, 1) or (-1, 1); or None if it takes more.
    levels: tuple[tuple[float, float] | None, ...]

    @model_validator(mode="after")
    def _same_length(self) -> Self:
        if not len(self.mean) == len(self.deviation) == len(self.levels):
            raise ValueError("mean, deviation and levels need the same length")
        return self


class Spec(Fields):
    """The shape of the pictures and, if they are labelled, the names of their classes or the kind of their vectors."""

    channels: int = Field(ge=1, le=4)
    height: int = Field(ge=MIN_SIDE, le=MAX_SIDE)
    width: int = Field(ge=MIN_SIDE, le=MAX_SIDE)
    frames: int | None = Field(None, ge=2, le=MAX_FRAMES)  # in each clip, if the data is video
    classes: tuple[str, ...] = Field((), max_length=MAX_CLASSES)
    # Pictures per class: how often each is drawn when no label is asked for. Empty means equally often.
    class_counts: tuple[Annotated[int, Field(ge=0, lt=2**40)], ...] = ()
    vectors: Vectors | None = None

    @model_validator(mode="after")
    def _counts_match_classes(self) -> Self:
        if self.class_counts and (len(self.class_counts) != len(self.classes) or not any(self.class_counts)):
            raise ValueError("class_counts needs one count per class, not all zero")
        if self.classes and self.vectors:
            raise ValueError("labels are classes or vectors, not both")
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """Of a picture, or of a whole clip."""
        return (self.frames, *self.shape) if self.frames else self.shape

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    @property
    def colours(self) -> str:
        return ("gray" if self.channels < 3 else "colour") + ("" if self.channels % 2 else " with transparency")

    @property
    def labelled(self) -> bool:
        return bool(self.classes or self.vectors)

    def unlabelled(self) -> Spec:
        return self.model_copy(update={"classes": (), "class_counts": (), "vectors": None})
