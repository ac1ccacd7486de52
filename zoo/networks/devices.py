"""Which devices to compute on, and how exactly."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from zoo.errors import ZooError

MAX_CPU_WORKERS = 256


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def choose_devices(count: int) -> list[torch.device]:
    """`count` GPUs if the machine has any, or else the CPU that many times."""
    available = gpu_count()
    if not 1 <= count <= (available or MAX_CPU_WORKERS):
        raise ZooError(f"--devices must be from 1 to {available or MAX_CPU_WORKERS} on this machine, not {count}.")
    return [torch.device("cuda", index) if available else torch.device("cpu") for index in range(count)]


@contextmanager
def true_float32(device: torch.device) -> Iterator[None]:
    """No autocast and no TF32, whatever the caller has set."""
    backends: Any = torch.backends
    switches = [backends.cudnn.conv, backends.cuda.matmul] if device.type == "cuda" else [backends.mkldnn.matmul]
    before = [switch.fp32_precision for switch in switches]
    for switch in switches:
        switch.fp32_precision = "ieee"
    try:
        with torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False):
            yield
    finally:
        for switch, precision in zip(switches, before, strict=True):
            switch.fp32_precision = precision


def working_dtype(x: torch.Tensor) -> torch.dtype:
    """What autocast would compute in. Cheap steps between convolutions stay in it only if they are told to."""
    return torch.get_autocast_dtype(x.device.type) if torch.is_autocast_enabled(x.device.type) else x.dtype


def describe(device: torch.device, processes: int) -> str:
    if device.type == "cuda":
        return f"{processes} x {torch.cuda.get_device_name(device)}"
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = name[1] if name else platform.processor() or platform.machine()
    threads = processes * torch.get_num_threads()
    return f"{processor}, {threads} thread{'s' * (threads > 1)}"
