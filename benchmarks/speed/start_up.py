"""Commands in a new process, beside the import of torch alone."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.timing import Row, in_turns

ZOO = Path(sys.executable).with_name("zoo")
LONGEST_SHARES = {"sample cgan.fashion --out grid.png": 1.5, "list": 0.3, "--help": 0.3}


def rows(rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        commands = [[sys.executable, "-c", "import torch"], *([ZOO, *words.split()] for words in LONGEST_SHARES)]
        jobs = [partial(subprocess.run, command, cwd=folder, check=True, capture_output=True) for command in commands]
        in_turns(1, *jobs)  # fills the system's file cache
        theirs, *ours = in_turns(rounds, *jobs)
    for (words, share), times in zip(LONGEST_SHARES.items(), ours, strict=True):
        yield Row(f"`zoo {words.split()[0]}`", "`import torch`", 1 / share, times, theirs)
