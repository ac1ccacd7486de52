"""Messages and progress bars. Both go to stderr, and only from the first process of a job."""

import os
import sys
import threading
from typing import Any

from tqdm import tqdm

SECONDS_BETWEEN_LOG_LINES = 15


class _Bar(tqdm):
    """tqdm's own lock spans processes, for which Python would start a helper process in every command."""


_Bar.set_lock(threading.RLock())


def _is_first_process() -> bool:
    ranks = (os.environ.get(name) for name in ("RANK", "LOCAL_RANK", "SLURM_PROCID"))
    return next((rank for rank in ranks if rank), "0") == "0"


def say(message: str) -> None:
    if _is_first_process():
        _Bar.write(message, file=sys.stderr)


def progress(description: str, total: float | None, **options: Any) -> tqdm:
    """A bar with the time left. It stays hidden for jobs that end at once."""
    pace = 0.2 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES
    defaults: dict[str, Any] = {"unit": " pictures", "delay": 1, "mininterval": pace, "maxinterval": 2 * pace}
    return _Bar(desc=description, total=total, disable=not _is_first_process(), **defaults | options)
