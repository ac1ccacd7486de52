"""Statistics that training follows."""

import torch
from torch import Tensor, nn


class RunningMean(nn.Module):
    """An exponential moving average of one number. After each step, a method averages it over its processes."""

    value: Tensor

    def __init__(self, start: float, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.register_buffer("value", torch.full((), start))

    @torch.no_grad()
    def update(self, observed: Tensor) -> None:
        self.value.lerp_(observed.to(self.value), self.rate)
