"""What a run trains on."""

import os
import platform
import re
from pathlib import Path

import torch
from lightning.fabric.plugins.environments import SLURMEnvironment, TorchElasticEnvironment


def job_shape(devices: int | None) -> tuple[int, int]:
    """Processes on each machine, and machines. `torchrun` and `srun` set both."""
    if TorchElasticEnvironment.detect():
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        return local, int(os.environ["WORLD_SIZE"]) // local
    if SLURMEnvironment.detect() and int(os.environ["SLURM_NTASKS"]) > 1:
        machines = int(os.environ["SLURM_NNODES"])
        return int(os.environ["SLURM_NTASKS"]) // machines, machines
    return devices or 1, 1


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def describe(device: torch.device, processes: int) -> str:
    if device.type == "cuda":
        return f"{processes} x {torch.cuda.get_device_name(device)}"
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = name[1] if name else platform.processor() or platform.machine()
    return f"{processor}, {processes * torch.get_num_threads()} threads"
