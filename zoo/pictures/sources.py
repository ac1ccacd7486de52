"""DATA, as users write it, to pictures."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoo.errors import ZooError, unknown
from zoo.pictures.arrays import find_idx, read_idx_folder, read_npz
from zoo.pictures.builtin import DATA_SETS, read_builtin
from zoo.pictures.collection import Pictures, check_volume
from zoo.pictures.decoding import as_image, fitted
from zoo.pictures.folders import picture_suffixes, read_files
from zoo.spec import Size
from zoo.storage import StrPath

SPLITS = ("train", "test")
HELD_OUT_FOLDERS = {"test", "val", "valid", "validation"}
DATA_PATTERN = re.compile(r"(?P<name>.*?)(?::(?P<split>\w+))?(?P<part>\[(?P<start>\d*):(?P<stop>\d*)\])?", re.DOTALL)


@dataclass(frozen=True)
class Source:
    """A parsed `NAME[:SPLIT][[START:STOP]]`."""

    name: str
    split: str | None  # None if not given
    part: slice
    builtin: bool

    @classmethod
    def parse(cls, data: StrPath) -> "Source":
        text = os.fspath(data)
        if isinstance(data, str) and text in DATA_SETS and Path(text).is_dir():
            raise ZooError(f"{text!r} is a built-in data set and a folder here. Write {text}:train or ./{text}.")
        if text and Path(text).expanduser().exists():
            return cls(text, None, slice(None), builtin=False)
        match = DATA_PATTERN.fullmatch(text)
        assert match  # every group but the name is optional
        name, split = match["name"], match["split"]
        if name not in DATA_SETS and not (name and Path(name).expanduser().exists()):
            raise unknown("data", text, DATA_SETS, "give the path of a picture folder, an IDX folder or an .npz")
        if split and split not in SPLITS:
            raise unknown("split", split, SPLITS)
        part = slice(*(int(bound) if bound else None for bound in match.group("start", "stop")))
        return cls(name, split, part, builtin=name in DATA_SETS)

    @property
    def public_name(self) -> str | None:
        part = "" if self.part == slice(None) else f"[{self.part.start or ''}:{self.part.stop or ''}]"
        return f"{self.name}:{self.split or 'train'}{part}" if self.builtin else None

    @property
    def path(self) -> Path:
        return Path(self.name).expanduser()

    @property
    def is_picture_folder(self) -> bool:
        return not self.builtin and self.path.is_dir() and not any(find_idx(self.path, split) for split in SPLITS)

    def read(self, size: Size | None = None, size_if_mixed: Size | None = None) -> Pictures:
        """The pictures at `size`, or at their own size if they have one."""
        if self.is_picture_folder:
            return read_files(self._split_folder(), self.part, size, size_if_mixed)
        if not self.builtin and self.path.is_file() and self.path.suffix.lower() in picture_suffixes():
            return read_files(self.path, self.part, size, size_if_mixed)
        pictures = self._read_arrays()[self.part]
        if not len(pictures):
            raise ZooError(f"That slice of {self.name} holds no pictures. Choose one such as [:1000].")
        return replace(resized(pictures, size), public_name=self.public_name)

    def _read_arrays(self) -> Pictures:
        if self.builtin:
            return read_builtin(self.name, self.split or "train")
        if self.path.is_dir():
            return read_idx_folder(self.path, self.split or "train")
        if self.path.suffix.lower() != ".npz":
            raise ZooError(
                f"Cannot read {self.name} as data. Give an .npz, a picture or a folder; unpack an archive first."
            )
        if self.split == "test":
            raise ZooError(f"An .npz has no test split. Give the file alone, or a slice: {self.name}[:1000].")
        return read_npz(self.path)

    def _split_folder(self) -> Path:
        subfolders = {path.name.lower(): path for path in self.path.iterdir() if path.is_dir()}
        # On its own, a folder called train may be a class of vehicles.
        split = self.split or ("train" if subfolders.keys() & HELD_OUT_FOLDERS else None)
        if split in subfolders:
            return subfolders[split]
        if split == "test":
            raise ZooError(f"{self.name} has no subfolder named test. Add it, or give the folder alone.")
        return self.path


def resized(pictures: Pictures, size: Size | None) -> Pictures:
    if size is None or size == pictures.size:
        return pictures
    channels = pictures.images.shape[3]
    check_volume(len(pictures) * size.width * size.height * channels, f"The data at {size}")
    images = np.empty((len(pictures), size.height, size.width, channels), np.uint8)
    for scaled, image in zip(images, pictures.images, strict=True):
        scaled[:] = np.atleast_3d(np.asarray(fitted(as_image(image), size)))
    return replace(pictures, images=images)
