"""A set of pictures, in memory or mapped from a file."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from zoo.errors import ZooError
from zoo.pictures.decoding import opaque
from zoo.spec import MAX_CLASSES, Size, Spec, is_one_hot
from zoo.validation import validated

MAX_BYTES = 1 << 40
LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


@dataclass(frozen=True, eq=False)
class Pictures:
    images: np.ndarray  # uint8, (N, H, W, C) or clips (N, T, H, W, C); gray or RGB, then alpha if kept
    labels: np.ndarray | None = None  # int64, (N,), indices into `classes`; or float32 vectors, (N, K)
    classes: tuple[str, ...] = ()
    public_name: str | None = None  # DATA that anyone can fetch; never a local path
    names: np.ndarray | None = None  # (N,), the files' paths within their folder
    left_out: tuple[tuple[str, str], ...] = ()  # the other files there, and why

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, part: slice | np.ndarray) -> Pictures:
        labels, names = (None if column is None else column[part] for column in (self.labels, self.names))
        return replace(self, images=self.images[part], labels=labels, names=names)

    def with_channels(self, channels: int) -> Pictures:
        if channels == self.images.shape[-1]:
            return self
        return replace(self, images=with_channels(self.images, channels))

    def spread(self, count: int) -> Pictures:
        """At most `count` pictures, evenly spaced, so that a set sorted by class keeps all its classes."""
        if count < 1:
            raise ZooError(f"The number of pictures must be at least 1, not {count}.")
        if count >= len(self):
            return self
        chosen = np.arange(count) * len(self) // count
        return replace(self[chosen], public_name=self.public_name and f"{self.public_name}, evenly spaced")

    @property
    def size(self) -> Size:
        return Size(self.images.shape[-2], self.images.shape[-3])

    @property
    def frames(self) -> int | None:
        return self.images.shape[1] if self.images.ndim == 5 else None

    def stills(self) -> Pictures:
        """These pictures, or a frame of each clip."""
        return replace(self, images=stills(self.images)) if self.frames else self

    @property
    def spec(self) -> Spec:
        fields: dict[str, Any] = {"channels": self.images.shape[-1], "frames": self.frames, "classes": self.classes}
        if self.labels is not None and self.classes:
            fields["class_counts"] = np.bincount(self.labels, minlength=len(self.classes)).tolist()
        elif self.labels is not None:
            mean, deviation = self.labels.mean(0, np.float64), self.labels.std(0, np.float64)
            low, high = self.labels.min(0), self.labels.max(0)
            two_valued = ((self.labels == low) | (self.labels == high)).all(0)
            levels = [pair if two else None for *pair, two in zip(low.tolist(), high.tolist(), two_valued, strict=True)]
            fields["vectors"] = {"mean": mean.tolist(), "deviation": deviation.tolist(), "levels": levels}
        what = "clips (--size scales them, and --frames cuts them)" if self.frames else "pictures (--size scales them)"
        return validated(Spec, fields | self.size._asdict(), f"these {what}")

    @cached_property
    def pixel_digest(self) -> str:
        digest = hashlib.sha256(str(self.images.shape).encode())
        digest.update(np.ascontiguousarray(self.images).data)
        return digest.hexdigest()

    @cached_property
    def digest(self) -> str:
        """A hash of the pixels and the labels."""
        labels = b"" if self.labels is None else self.labels.astype("<i8" if self.classes else "<f4").tobytes()
        return hashlib.sha256(self.pixel_digest.encode() + labels).hexdigest()


def stills(images: np.ndarray, start: int = 0) -> np.ndarray:
    """Of clip i, counted from `start`, frame i modulo its length. Frames of one clip would not be independent."""
    places = np.arange(len(images))
    return images[places, (start + places) % images.shape[1]] if images.ndim == 5 else images


def with_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Gray or colour, with alpha or laid on white."""
    wants_alpha, has_alpha = channels in (2, 4), images.shape[-1] in (2, 4)
    colours, wanted = images[..., :-1] if has_alpha and wants_alpha else opaque(images), channels - wants_alpha
    if colours.shape[-1] != wanted:
        colours = colours.repeat(3, -1) if wanted == 3 else np.rint(colours @ LUMA).astype(np.uint8)
    if not wants_alpha:
        return colours
    return np.concatenate([colours, images[..., -1:] if has_alpha else np.full_like(images[..., :1], 255)], -1)


def check_volume(declared_bytes: int, where: object) -> None:
    if declared_bytes > MAX_BYTES:
        raise ZooError(
            f"{where} unpacks to {declared_bytes / 2**30:,.0f} GiB, over the limit of {MAX_BYTES >> 30:,} GiB. "
            "Use fewer pictures or a smaller --size."
        )


def from_arrays(images: np.ndarray, labels: np.ndarray | None, where: object) -> Pictures:
    """Check arrays that come from a file or a user."""
    if images.dtype != np.uint8:
        raise ZooError(
            f"The images of {where} are {images.dtype}, whose range would be a guess. Give uint8 from 0 to 255."
        )
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim not in (4, 5) or not 1 <= images.shape[-1] <= 4:
        raise ZooError(
            f"The images of {where} have the shape {images.shape}. Give (N, H, W, C), or clips as (N, T, H, W, C), "
            "with C from 1 to 4."
        )
    if images.ndim == 5 and images.shape[1] == 1:
        raise ZooError(f"The clips of {where} have one frame. Give longer ones, or pictures as (N, H, W, C).")
    if not images.size:
        raise ZooError(f"There are no pictures in {where}. Add some, or name other data.")
    if labels is None:
        return Pictures(images)
    if labels.ndim not in (1, 2) or len(labels) != len(images) or not labels.size:
        raise ZooError(f"{where} has {len(images)} images but labels of shape {labels.shape}. Give one label each.")
    if labels.ndim == 2 and (labels.shape[1] > 1 or (labels.dtype.kind == "f" and (labels % 1).any())):
        return _with_vectors(images, labels, where)
    labels = labels.ravel()
    if labels.dtype.kind == "U":
        names, indices = np.unique(labels, return_inverse=True)
        return Pictures(images, indices.astype(np.int64), tuple(names.tolist()))
    if labels.dtype.kind not in "biuf" or not ((labels >= 0) & (labels < np.int64(MAX_CLASSES))).all():
        raise ZooError(f"The labels of {where} must be names, or class indices from 0 to {MAX_CLASSES - 1}.")
    indices = labels.astype(np.int64)
    if (indices != labels).any():
        raise ZooError(f"The labels of {where} have fractions. Give whole class indices, or vectors as (N, K).")
    return Pictures(images, indices, tuple(map(str, range(indices.max() + 1))))


def _with_vectors(images: np.ndarray, labels: np.ndarray, where: object) -> Pictures:
    if labels.dtype.kind not in "biuf" or not np.isfinite(labels.astype(np.float32)).all():
        raise ZooError(f"The label vectors of {where} must be finite numbers. Fill in or drop the missing ones.")
    if is_one_hot(labels):
        return Pictures(images, labels.argmax(1).astype(np.int64), tuple(map(str, range(labels.shape[1]))))
    return Pictures(images, labels.astype(np.float32))
