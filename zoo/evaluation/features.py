"""Features of many pictures, shared out over devices and processes, and cached for references."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from zoo import storage
from zoo.console import progress, say
from zoo.evaluation.backbone import Backbone
from zoo.evaluation.protocol import BACKBONES
from zoo.networks.devices import true_float32
from zoo.pictures.collection import Pictures

# The CPU is fastest while a batch's activations stay in its cache.
CPU_BATCH, GPU_BATCH = 16, 64

# Pictures `start` to `stop` of a set, as uint8 NHWC arrays of any length.
Reader = Callable[[int, int], Iterable[np.ndarray]]


def gathered(value: Any, group: Any = None) -> list[Any]:
    """The value of every process, in rank order."""
    if not dist.is_initialized():
        return [value]
    values = [None] * dist.get_world_size(group)
    dist.all_gather_object(values, value, group)
    return values


class Extractor:
    """Runs one backbone on each device. With `collective`, every process of a job must call it, and takes a share."""

    def __init__(self, backbone: Backbone, devices: Sequence[torch.device], collective: bool = False) -> None:
        self.backbone = backbone
        self.replicas = [backbone.on(device) for device in devices]
        self.batch = CPU_BATCH if devices[0].type == "cpu" else GPU_BATCH
        self._collective = collective

    def features(self, read: Reader, count: int, description: str) -> Tensor:
        rank, processes = (dist.get_rank(), dist.get_world_size()) if self._collective else (0, 1)
        start, stop = count * rank // processes, count * (rank + 1) // processes
        # One buffer: a small tensor kept for each batch would pin the heap, at megabytes apiece.
        values = bytearray()
        batches = self._batches(read(start, stop) if stop > start else [])
        with (
            true_float32(self.replicas[0].device),
            ThreadPoolExecutor(len(self.replicas)) as pool,
            progress(description, stop - start) as bar,
        ):
            run = pool.map if len(self.replicas) > 1 else map
            for group in itertools.batched(batches, len(self.replicas), strict=False):
                for part in run(Backbone.features, self.replicas, group):
                    values += part.numpy().tobytes()
                bar.update(sum(map(len, group)))
        return torch.frombuffer(bytearray().join(self._from_all(values)), dtype=torch.float32).view(count, -1)

    def of_pictures(self, pictures: Pictures, description: str) -> Tensor:
        return self.features(lambda start, stop: [pictures.images[start:stop]], len(pictures), description)

    def of_reference(self, pictures: Pictures) -> Tensor:
        """Cached by the pixels themselves, so the cache cannot go stale."""
        name, info = self.backbone.name, BACKBONES[self.backbone.name]
        path = storage.home() / "features" / f"{name}-{info.resize}-{info.side}-{pictures.pixel_digest}.npy"
        try:
            cached = torch.from_numpy(np.load(path))
        except OSError, ValueError, EOFError:
            cached = None
        if all(self._from_all(cached is not None)) and cached is not None:
            return cached
        features = self.of_pictures(pictures, "Reference features")
        try:
            with storage.atomic(path) as partial:
                np.save(partial, features.numpy())
        except OSError as error:
            say(f"The reference features could not be cached ({error}). Set ZOO_HOME to a writable folder.")
        return features

    def _batches(self, arrays: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return map(np.stack, itertools.batched((*array for array in arrays), self.batch, strict=False))

    def _from_all(self, value: Any) -> list[Any]:
        return gathered(value) if self._collective else [value]
