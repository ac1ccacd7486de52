"""The reference workload: a fixed training step, by whose speed the seconds of different processors are compared.

Changing anything here changes what every equal-compute model has cost.
"""

import time

import torch
from torch import nn

REFERENCE_STEPS_PER_SECOND = 60  # two processor cores that reach about 250 GFLOP/s in float32
TIMED_STEPS = 8


class Workload:
    def __init__(self, bf16: bool) -> None:
        self.bf16 = bf16
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.network = nn.Sequential(
                *(nn.Conv2d(1, 32, 4, 2, 1), nn.LeakyReLU(0.2)),
                *(nn.Conv2d(32, 64, 4, 2, 1), nn.LeakyReLU(0.2)),
                *(nn.Conv2d(64, 64, 3, 1, 1), nn.BatchNorm2d(64), nn.ReLU()),
                *(nn.ConvTranspose2d(64, 32, 4, 2, 1), nn.BatchNorm2d(32), nn.ReLU()),
                *(nn.Conv2d(32, 4, 3, 1, 1), nn.PixelShuffle(2), nn.Tanh()),
            ).to(memory_format=torch.channels_last)
            self.pictures = torch.rand(64, 1, 28, 28)
        self.optimiser = torch.optim.Adam(self.network.parameters(), lr=0, fused=True)

    def speed(self) -> float:
        """Of this machine at this moment, as a multiple of the reference machine's."""
        self._step()  # fills the caches
        start = time.perf_counter()
        for _ in range(TIMED_STEPS):
            self._step()
        return TIMED_STEPS / (time.perf_counter() - start) / REFERENCE_STEPS_PER_SECOND

    def _step(self) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
            drawn = self.network(self.pictures)
        self.optimiser.zero_grad()
        (drawn.float() - self.pictures).square().mean().backward()
        self.optimiser.step()
