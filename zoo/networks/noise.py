"""Random numbers that belong to a picture, not to a batch."""

import math

import numpy as np
import torch
from torch import Tensor

from zoo.errors import ZooError

WORDS_PER_COUNTER = 4
CALIBRATION_SEED = 2**63  # far from those that users sample and score


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < 2**64:
        raise ZooError(f"A seed is a whole number from 0 to 2**64 - 1, not {seed!r}.")
    return int(seed)


def checked_count(count: object) -> int:
    if not isinstance(count, int | np.integer) or count < 1:
        raise ZooError(f"The number of pictures must be a whole number of at least 1, not {count!r}.")
    return int(count)


class Noise:
    """The random numbers of pictures `start` to `start + count` of a seed.

    Philox is counter-based, so any picture's numbers can be read without drawing those before it, and NumPy
    guarantees its raw stream across versions. Each call reads a new stream.
    """

    def __init__(self, seed: int, start: int, count: int, device: torch.device) -> None:
        self.seed, self.start, self.count, self.device = seed, start, count, device
        self._streams = 0

    def uniform(self, *shape: int) -> Tensor:
        """(count, *shape) float64 values strictly between 0 and 1, on the CPU."""
        size = math.prod(shape)
        counters = math.ceil(size / WORDS_PER_COUNTER)
        bits = np.random.Philox(key=self.seed + (self._streams << 64), counter=self.start * counters)
        self._streams += 1
        words = bits.random_raw((self.count, counters * WORDS_PER_COUNTER))[:, :size]
        return torch.from_numpy(((words >> 12) + 0.5) / 2**52).reshape(self.count, *shape)

    def normal(self, *shape: int) -> Tensor:
        """(count, *shape) standard normal float32 values, on the device."""
        return torch.special.ndtri(self.uniform(*shape)).float().to(self.device)

    def by_picture_seeds(self, size: int) -> Tensor:
        """(count, size) standard normal values as other tools draw them: NumPy's old generator, seeded per picture."""
        if self.seed >= 2**32:
            raise ZooError(f"The original tools' seeds run to 2**32 - 1, so not {self.seed}. Give a smaller one.")
        seeds = (self.seed + self.start + np.arange(self.count)) % 2**32
        rows = np.stack([np.random.RandomState(seed).randn(size) for seed in seeds])
        return torch.from_numpy(rows).float().to(self.device)
