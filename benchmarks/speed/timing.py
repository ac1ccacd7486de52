"""Jobs timed in turns, so that a machine's slow moments fall on all of them alike."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch

from zoo.networks.devices import choose_devices

DEVICE = choose_devices(1)[0]


class Row(NamedTuple):
    job: str
    peer: str
    target: float  # of the peer's time over ours
    ours: list[float]  # seconds, round by round
    theirs: list[float]

    def cells(self) -> list[str]:
        ratios = [theirs / ours for ours, theirs in zip(self.ours, self.theirs, strict=True)]
        ratio = statistics.median(ratios)
        spread = f"{min(ratios):.3g} to {max(ratios):.3g}" if len(ratios) > 1 else "one round"
        times = [f"{statistics.median(each):.3g}" for each in (self.ours, self.theirs)]
        verdict = "met" if ratio >= self.target else "**missed**"
        return [self.job, self.peer, *times, f"**{ratio:.3g}** ({spread})", f"{self.target:.3g}, {verdict}"]


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def in_turns(rounds: int, *jobs: Callable[[], object]) -> list[list[float]]:
    """The seconds of each job."""
    times = [[seconds(job) for job in jobs] for _ in range(rounds)]
    return [list(column) for column in zip(*times, strict=True)]


@contextmanager
def empty_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, ZOO_HOME=home):
        yield Path(home)
