"""Batches for training."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import get_args

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor

from zoo.errors import ZooError, unknown
from zoo.pictures.clips import Frames, checked_frames
from zoo.pictures.collection import Pictures
from zoo.pictures.sources import SIZE_OF_MIXED_FOLDERS, Source, Transparency
from zoo.pictures.tensors import to_floats
from zoo.spec import Size, SizeLike, Spec
from zoo.storage import StrPath

LARGEST_GPU_SHARE = 0.1  # of its memory, for pictures that stay there


class PictureData(LightningDataModule):
    """Any DATA as batches of `(pictures, labels)`, or `(pictures,)` without labels: float32 NCHW within [-1, 1].

    `batch_size` counts all processes together, and is rounded up to a multiple of their number. With `frames`, a
    number or "auto", files are read as clips of that length. Clips come as (N, T, C, H, W).
    """

    def __init__(
        self,
        data: StrPath | Source,
        batch_size: int = 64,
        size: SizeLike | None = None,
        seed: int = 0,
        transparency: Transparency = "white",
        frames: Frames = None,
    ) -> None:
        super().__init__()
        if batch_size < 1:
            raise ZooError(f"A batch needs at least one picture, not {batch_size}.")
        if transparency not in get_args(Transparency):
            raise unknown("transparency", transparency, get_args(Transparency))
        self.source = data if isinstance(data, Source) else Source.parse(data)
        self.transparency, self.frames = transparency, checked_frames(frames)
        self.batch_size, self.seed = batch_size, seed
        self.size = None if size is None else Size.parse(size)

    @cached_property
    def pictures(self) -> Pictures:
        return self.source.read(self.size, SIZE_OF_MIXED_FOLDERS, self.transparency, self.frames)

    @property
    def spec(self) -> Spec:
        """What a method needs to build its networks."""
        return self.pictures.spec

    def train_dataloader(self) -> Batches:
        rank, processes = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        batches = Batches(self.pictures, self.batch_size, self.seed, rank, processes)
        if self.trainer:
            batches.keep_on(self.trainer.strategy.root_device)
        # Lightning forgets a loader's state if the run was once resumed at the end of an epoch. A method's clock knows.
        if self.trainer and (clock := getattr(self.trainer.lightning_module, "clock", None)):
            batches.position = clock.pictures
        return batches


class Batches:
    """Full batches cut from an endless chain of shuffles, so that its whole state is one position.

    Indexing the uint8 array by batch is many times faster than a `DataLoader`'s picture-by-picture collation.
    """

    def __init__(self, pictures: Pictures, batch_size: int, seed: int, rank: int = 0, processes: int = 1) -> None:
        self.pictures, self.seed, self.rank, self.processes = pictures, seed, rank, processes
        self.batch_size = math.ceil(batch_size / processes) * processes
        self.position = 0
        self._shuffle = (-1, np.empty(0, np.int64))
        self._arrays = [array for array in (pictures.images, pictures.labels) if array is not None]
        self._resident: list[Tensor] = []

    def keep_on(self, device: torch.device) -> None:
        """Copy the pictures to a GPU once, if they are small beside its memory."""
        if (
            device.type == "cuda"
            and self.pictures.images.nbytes < LARGEST_GPU_SHARE * torch.cuda.mem_get_info(device)[0]
        ):
            self._resident = [torch.tensor(array, device=device) for array in self._arrays]

    def __len__(self) -> int:
        return math.ceil(len(self.pictures) / self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        for _ in range(len(self)):
            images, *labels = self._read(self._next_indices()[self.rank :: self.processes])
            yield to_floats(images.movedim(-1, -3)), *labels

    def state_dict(self) -> dict[str, int]:
        return {"position": self.position}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.position = state["position"]

    def _read(self, indices: np.ndarray) -> list[Tensor]:
        if not self._resident:
            return [torch.from_numpy(array[indices]) for array in self._arrays]
        places = torch.tensor(indices).pin_memory().to(self._resident[0].device, non_blocking=True)
        return [tensor.index_select(0, places) for tensor in self._resident]

    def _next_indices(self) -> np.ndarray:
        parts, stop = [], self.position + self.batch_size
        while self.position < stop:
            number, offset = divmod(self.position, len(self.pictures))
            if self._shuffle[0] != number:
                self._shuffle = (number, np.random.default_rng([self.seed, number]).permutation(len(self.pictures)))
            parts.append(self._shuffle[1][offset : offset + stop - self.position])
            self.position += len(parts[-1])
        return np.concatenate(parts)
