"""A set of pictures in memory."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from zoo.errors import ZooError
from zoo.spec import MAX_CLASSES, Size, Spec
from zoo.validation import validated

MAX_BYTES = 32 << 30


@dataclass(frozen=True, eq=False)
class Pictures:
    images: np.ndarray  # uint8, (N, H, W, C), with one channel or three
    labels: np.ndarray | None = None  # int64, (N,), indices into `classes`
    classes: tuple[str, ...] = ()
    public_name: str | None = None  # DATA that anyone can fetch; never a local path

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, part: slice | np.ndarray) -> "Pictures":
        return replace(self, images=self.images[part], labels=None if self.labels is None else self.labels[part])

    def spread(self, count: int) -> "Pictures":
        """At most `count` pictures, evenly spaced, so that a set sorted by class keeps all its classes."""
        if count >= len(self):
            return self
        chosen = np.arange(count) * len(self) // count
        return replace(self[chosen], public_name=self.public_name and f"{self.public_name}, evenly spaced")

    @property
    def size(self) -> Size:
        return Size(self.images.shape[2], self.images.shape[1])

    @property
    def spec(self) -> Spec:
        counts = () if self.labels is None else np.bincount(self.labels, minlength=len(self.classes)).tolist()
        fields = {"channels": self.images.shape[3], "classes": self.classes, "class_counts": counts}
        return validated(Spec, fields | self.size._asdict(), "these pictures (--size scales them)")

    @cached_property
    def pixel_digest(self) -> str:
        digest = hashlib.sha256(str(self.images.shape).encode())
        digest.update(np.ascontiguousarray(self.images).data)
        return digest.hexdigest()

    @cached_property
    def digest(self) -> str:
        """A hash of the pixels and the labels."""
        labels = b"" if self.labels is None else self.labels.astype("<i8").tobytes()
        return hashlib.sha256(self.pixel_digest.encode() + labels).hexdigest()


def check_volume(declared_bytes: int, where: object) -> None:
    if declared_bytes > MAX_BYTES:
        raise ZooError(
            f"{where} unpacks to {declared_bytes / 2**30:.0f} GiB, over the limit of {MAX_BYTES >> 30} GiB. "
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
    if images.ndim != 4 or images.shape[3] not in (1, 3):
        raise ZooError(f"The images of {where} have the shape {images.shape}. Give (N, H, W, C), with C = 1 or 3.")
    if not images.size:
        raise ZooError(f"There are no pictures in {where}. Add some, or name other data.")
    if labels is None:
        return Pictures(images)
    if labels.shape not in ((len(images),), (len(images), 1)):
        raise ZooError(f"{where} has {len(images)} images but labels of shape {labels.shape}. Give one label each.")
    labels = labels.ravel()
    if labels.dtype.kind == "U":
        names, indices = np.unique(labels, return_inverse=True)
        return Pictures(images, indices.astype(np.int64), tuple(names.tolist()))
    if labels.dtype.kind not in "biuf" or not ((labels >= 0) & (labels < np.int64(MAX_CLASSES))).all():
        raise ZooError(f"The labels of {where} must be names, or class indices from 0 to {MAX_CLASSES - 1}.")
    indices = labels.astype(np.int64)
    if (indices != labels).any():
        raise ZooError(f"The labels of {where} have fractions. Give names or whole class indices.")
    return Pictures(images, indices, tuple(map(str, range(indices.max() + 1))))
