"""What a run trains on."""

import os
import sys

import torch
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from zoo.errors import ZooError
from zoo.networks.devices import choose_devices


def job(devices: int | None) -> tuple[int, int, ClusterEnvironment]:
    """Processes on each machine, machines, and who starts them: `torchrun`, `srun`, or else Lightning."""
    if TorchElasticEnvironment.detect():
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        return local, int(os.environ["WORLD_SIZE"]) // local, TorchElasticEnvironment()
    if _is_one_of_several_slurm_tasks():
        if "SLURM_NTASKS_PER_NODE" not in os.environ:
            raise ZooError("Lightning needs the same number of tasks on each machine. Give srun --ntasks-per-node.")
        shape = int(os.environ["SLURM_NTASKS_PER_NODE"]), int(os.environ["SLURM_NNODES"])
        return *shape, SLURMEnvironment(auto_requeue=False)
    if (devices or 1) > 1 and not _has_a_script():
        raise ZooError("Each device runs your script again, and there is none here. Use a script or `zoo train`.")
    return devices or 1, 1, LightningEnvironment()


def _has_a_script() -> bool:
    """False in a notebook, at the prompt, and under `python -c`."""
    return getattr(sys.modules["__main__"], "__file__", "<stdin>") != "<stdin>"


def _is_one_of_several_slurm_tasks() -> bool:
    # A batch script sees its job's variables too, but runs once.
    is_batch_script = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    started = SLURMEnvironment.detect() and "SLURM_PROCID" in os.environ and not is_batch_script
    return started and int(os.environ["SLURM_NTASKS"]) > 1


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def main_device(devices: int | None) -> torch.device:
    return choose_devices(job(devices)[0])[0]


def uses_bf16(precision: str, device: torch.device) -> bool:
    return precision == "bf16" or (precision == "auto" and has_fast_bf16(device))
