"""Gradients for several optimisers from one graph, the same on all processes.

DDP's own reducer expects one backward pass that reaches every parameter. Here each optimiser has its own pass, and
some rest, so the gradients are averaged directly, over DDP's process group.
"""

from collections.abc import Iterable, Mapping, Sequence

import torch
import torch.distributed as dist
from torch import Tensor
from torch.optim import Optimizer


def weights_of(optimiser: Optimizer) -> list[Tensor]:
    return [weight for group in optimiser.param_groups for weight in group["params"] if weight.requires_grad]


def accumulate(losses: Mapping[Optimizer, Tensor]) -> None:
    """Add each loss's gradient to the weights of its optimiser, and to no others."""
    for left, (optimiser, loss) in zip(reversed(range(len(losses))), losses.items(), strict=True):
        with torch.autocast(loss.device.type, enabled=False):
            loss.backward(inputs=weights_of(optimiser), retain_graph=left > 0)


def of(optimisers: Iterable[Optimizer]) -> list[Tensor]:
    return [weight.grad for each in optimisers for weight in weights_of(each) if weight.grad is not None]


def average_across_processes(tensors: Sequence[Tensor]) -> None:
    if not tensors:
        return
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(flat)
    flat /= dist.get_world_size()
    for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(mean.view(tensor.shape))
