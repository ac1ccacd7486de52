"""How far training has come."""

import time
from dataclasses import dataclass


@dataclass
class Clock:
    steps: int = 0
    pictures: int = 0  # real pictures shown, on all processes together
    seconds: float = 0.0
    reference_seconds: float = 0.0  # what the reference machine would have needed, if the budget is in those
    progress: float = 0.0  # the share of the budget spent; it stays 0 without a `Budget` callback
    setbacks: int = 0  # times that the run went back to a good state

    def __post_init__(self) -> None:
        self._lap_start = time.monotonic()

    @property
    def caution(self) -> int:
        """What learning rates are divided by, and R1 is multiplied by."""
        return 2**self.setbacks

    def lap(self) -> float:
        """Seconds since the last lap. Work that is not training drops its own time by ending a lap."""
        start, self._lap_start = self._lap_start, time.monotonic()
        return self._lap_start - start
