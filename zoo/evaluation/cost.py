"""What a sample costs."""

import time

from zoo.models.records import Sampling
from zoo.networks.devices import describe
from zoo.networks.generator import Generator

LONGEST_SECONDS, MOST_BLOCKS = 0.5, 8


def sampling_cost(generator: Generator) -> Sampling:
    """With the model's default options. The quickest block counts, since the first also pays for warming up."""
    times: list[float] = []
    while len(times) < 2 or (sum(times) < LONGEST_SECONDS and len(times) < MOST_BLOCKS):
        start = time.perf_counter()
        generator.sample(generator.block).cpu()
        times.append(time.perf_counter() - start)
    return Sampling(
        evaluations=generator.evaluations(),
        seconds_per_picture=float(f"{min(times) / generator.block:.3g}"),
        hardware=describe(generator.device, 1),
    )
