"""DATA, as users write it, to pictures."""

import os
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from zoo.errors import ZooError, unknown
from zoo.models.catalogue import is_hub_name
from zoo.pictures.arrays import find_idx, read_idx_folder, read_npz
from zoo.pictures.builtin import DATA_SETS, read_builtin
from zoo.pictures.cache import gathered
from zoo.pictures.clips import Frames, clips_of_files, recut
from zoo.pictures.collection import Pictures
from zoo.pictures.decoding import as_image, decode, fitted, opaque
from zoo.pictures.files import own_sizes, read_files
from zoo.pictures.listing import Listing, list_file, list_folder, list_zip
from zoo.pictures.packing import Decoding, read_each
from zoo.spec import Size
from zoo.storage import StrPath
lazy from zoo.pictures.hub_sets import list_hub_set
lazy from zoo.pictures.tables import list_tables

SPLITS = ("train", "test")
DATA_PATTERN = re.compile(r"(?P<name>.*?)(?::(?P<split>\w+))?(?P<part>\[(?P<start>\d*):(?P<stop>\d*)\])?", re.DOTALL)
HUB_ADDRESS = re.compile(r"(?:hf://|https://huggingface\.co/)datasets/([^/]+/[^/]+.*)")
OTHER_ARCHIVES = (".7z", ".bz2", ".gz", ".rar", ".tar", ".tgz", ".xz")
SURVEYED, GLANCED = 256, 32  # pictures whose size is read, and that are decoded
SIZE_OF_MIXED_FOLDERS = Size(64, 64)

Transparency = Literal["white", "keep"]


class Survey(NamedTuple):
    """What is known of a set before it is decoded."""

    pictures: int
    sizes: list[Size]  # of some of them
    is_array: bool
    flatness: float = 0  # the share of pixels that equal their neighbour: near 0 for photographs, high for drawings


@dataclass(frozen=True)
class Source:
    """A parsed `NAME[:SPLIT][[START:STOP]]`."""

    name: str
    split: str | None  # None if not given
    part: slice
    kind: Literal["builtin", "hub", "local"]

    @classmethod
    def parse(cls, data: StrPath) -> Source:
        text = os.fspath(data)
        if isinstance(data, str) and text in DATA_SETS and Path(text).is_dir():
            raise ZooError(f"{text!r} is a built-in data set and a folder here. Write {text}:train or ./{text}.")
        if text and Path(text).expanduser().exists():
            return cls(text, None, slice(None), "local")
        match = DATA_PATTERN.fullmatch(text)
        assert match  # every group but the name is optional
        name, split = match["name"], match["split"]
        part = slice(*(int(bound) if bound else None for bound in match.group("start", "stop")))
        address = HUB_ADDRESS.fullmatch(name)
        if name in DATA_SETS or (name and Path(name).expanduser().exists()):
            source = cls(name, split, part, "builtin" if name in DATA_SETS else "local")
        elif isinstance(data, str) and (address or is_hub_name(name)):
            source = cls(address[1] if address else name, split, part, "hub")
        else:
            remedy = "give the path of a picture folder, a zip, an IDX folder or an .npz, or hf://datasets/user/repo"
            raise unknown("data", text, DATA_SETS, remedy)
        if split and split not in SPLITS:
            raise unknown("split", split, SPLITS)
        return source

    @property
    def path(self) -> Path:
        return Path(self.name).expanduser()

    @property
    def is_array(self) -> bool:
        """Otherwise each picture is a file, with a size of its own."""
        if self.kind != "local":
            return self.kind == "builtin"
        if self.path.is_dir():
            return any(find_idx(self.path, split) for split in SPLITS)
        return self.path.suffix.lower() == ".npz"

    @property
    def holds_clips(self) -> bool:
        """Files are clips only when they are read as such."""
        if self.kind == "builtin":  # known without a download
            return DATA_SETS[self.name].holds_clips
        return self.is_array and self._arrays.frames is not None

    @cached_property
    def survey(self) -> Survey:
        if self.is_array:
            arrays = self._arrays
            glanced = resized(arrays.spread(GLANCED).stills(), min(arrays.size, SIZE_OF_MIXED_FOLDERS, key=max))
            return Survey(len(arrays), [arrays.size], True, _flatness(glanced.images))
        listing = self._files[0]
        entries = listing.entries[self.part]
        some = random.Random(0).sample(entries, min(len(entries), SURVEYED))
        glances = read_each(some[:GLANCED], lambda file, name: decode(file, name, SIZE_OF_MIXED_FOLDERS, False))
        flatness = _flatness([pixels for pixels in glances if isinstance(pixels, np.ndarray)])
        return Survey(len(entries), own_sizes(listing, some), False, flatness)

    def read(
        self,
        size: Size | None = None,
        size_if_mixed: Size | None = None,
        transparency: Transparency = "white",
        frames: Frames = None,
    ) -> Pictures:
        """The pictures at `size`, or at their own size if they have one. With `frames`, files are read as clips."""
        if self.is_array:
            pictures, public = resized(recut(self._arrays, frames), size, transparency), self.kind == "builtin"
        else:
            listing, public = self._files
            decoding = Decoding(transparency == "keep", animations=bool(frames))
            if frames:
                pictures = self._part_of(
                    clips_of_files(read_files(listing, slice(None), size, size_if_mixed, decoding), frames)
                )
            else:
                pictures = read_files(listing, self.part, size, size_if_mixed, decoding)
        part = "" if self.part == slice(None) else f"[{self.part.start or ''}:{self.part.stop or ''}]"
        name = f"hf://datasets/{self.name}" if self.name.count("/") > 1 else self.name
        return replace(pictures, public_name=f"{name}:{self.split or 'train'}{part}" if public else None)

    @cached_property
    def _arrays(self) -> Pictures:
        if self.kind == "builtin":
            pictures = read_builtin(self.name, self.split or "train")
        elif self.path.is_dir():
            pictures = read_idx_folder(self.path, self.split or "train")
        else:
            self._refuse_test_split()
            pictures = read_npz(self.path)
        return self._part_of(pictures)

    def _part_of(self, pictures: Pictures) -> Pictures:
        if not len(pictures[self.part]):
            raise ZooError(f"That slice of {self.name} holds no pictures. Choose one such as [:1000].")
        return pictures[self.part]

    @cached_property
    def _files(self) -> tuple[Listing, bool]:
        """The files, and whether anyone can fetch them."""
        if self.kind == "hub":
            return list_hub_set(self.name, self.split)
        suffix = self.path.suffix.lower()
        if self.path.is_dir() or suffix == ".zip":
            return (list_folder if self.path.is_dir() else list_zip)(self.path).of_split(self.split), False
        if suffix in OTHER_ARCHIVES:
            raise ZooError(f"Cannot read {self.name}: of archives, only zips are read. Unpack it, and give the folder.")
        self._refuse_test_split()
        if suffix == ".parquet":
            return list_tables(self.path, [self.path]), False
        return list_file(self.path), False

    def _refuse_test_split(self) -> None:
        if self.split == "test":
            raise ZooError(f"{self.name} has no test split. Give the file alone, or a slice: {self.name}[:1000].")


def _flatness(images: Iterable[np.ndarray]) -> float:
    shares = [(np.abs(np.diff(image.astype(np.int16), axis=1)) <= 1).all(2).mean() for image in images]
    return float(np.median(shares)) if shares else 0


def resized(pictures: Pictures, size: Size | None, transparency: Transparency = "white") -> Pictures:
    size, channels = size or pictures.size, pictures.images.shape[-1]
    flatten = transparency == "white" and channels in (2, 4)
    if size == pictures.size and not flatten:
        return pictures

    def scaled() -> Iterator[bytes]:
        for image in pictures.images.reshape(-1, *pictures.images.shape[-3:]):
            yield np.asarray(fitted(as_image(opaque(image) if flatten else image), size)).tobytes()

    shape = (*pictures.images.shape[:-3], size.height, size.width, channels - flatten)
    return replace(pictures, images=gathered(scaled(), shape, f"The data at {size}"))
