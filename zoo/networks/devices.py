"""Which devices to compute on."""

import torch

from zoo.errors import ZooError

MAX_CPU_WORKERS = 256


def choose_devices(count: int) -> list[torch.device]:
    """`count` GPUs if the machine has any, or else the CPU that many times."""
    available = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not 1 <= count <= (available or MAX_CPU_WORKERS):
        raise ZooError(f"--devices must be from 1 to {available or MAX_CPU_WORKERS} on this machine, not {count}.")
    return [torch.device("cuda", index) if available else torch.device("cpu") for index in range(count)]
