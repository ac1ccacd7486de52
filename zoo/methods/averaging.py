"""The moving average of a generator."""

import copy
import math

import torch
from torch import nn

from zoo.networks.devices import true_float32
from zoo.networks.generator import Generator
from zoo.networks.noise import CALIBRATION_SEED, Noise

MOST_BLOCKS, FEWEST_BLOCKS, CALIBRATION_PIXELS = 64, 8, 1 << 22


@torch.no_grad()
def update_average(average: Generator, live: Generator, half_life_steps: float) -> None:
    weight = 1 - 0.5 ** (1 / half_life_steps) if half_life_steps else 1.0
    torch._foreach_lerp_(list(average.parameters()), list(live.parameters()), weight)


@torch.no_grad()
def calibrated(average: Generator, live: Generator) -> Generator:
    """A copy of `average` for use. Averaged weights need batch-norm statistics of their own, so they are measured."""
    result = copy.deepcopy(average).eval().requires_grad_(True)
    for target, source in zip(result.buffers(), live.buffers(), strict=True):
        target.copy_(source)
    norms = [layer for layer in result.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None  # a plain mean over the blocks
        norm.train()
    count, pixels = max(result.block, 8), math.prod(result.spec.size) * (result.spec.frames or 1)
    blocks = min(MOST_BLOCKS, max(FEWEST_BLOCKS, CALIBRATION_PIXELS // (count * pixels)))
    with true_float32(result.device):
        for index in range(blocks if norms else 0):
            noise = Noise(CALIBRATION_SEED, index * count, count, result.device)
            result.draw(noise, result.random_labels(noise), truncation=1.0)
        result.calibrate()
    return result.eval()
