"""The passes of a step, recorded once as CUDA graphs. Small networks otherwise wait for Python, not for the GPU."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Optimizer

from zoo.methods.gradients import weights_of

PLAIN_STEPS_FIRST = 2  # libraries set themselves up on first use, which cannot be recorded
LARGEST_MEMORY_SHARE = 0.25  # a recording keeps its memory to itself, and large networks gain nothing from one


@dataclass(frozen=True)
class Turn:
    """Optimisers whose gradients are ready, and the losses that gave them."""

    optimisers: list[Optimizer]
    losses: dict[str, Tensor]


Turns = Callable[[Tensor, Tensor | None], Iterator[Turn]]


class _Recording:
    """One graph per turn. Optimisers step between the graphs, so any of them works, at any rate."""

    def __init__(self, turns: Turns, count: int, real: Tensor, labels: Tensor | None, pool: tuple[int, int]) -> None:
        self.real, self.labels = real.detach().clone(), None if labels is None else labels.clone()
        self.parts = []
        played = turns(self.real.detach(), self.labels)
        for _ in range(count):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):  # type: ignore[arg-type]
                turn = next(played)
                losses = torch.stack([loss.float() for loss in turn.losses.values()])
            gradients = [(weight, weight.grad) for optimiser in turn.optimisers for weight in weights_of(optimiser)]
            self.parts.append((graph, turn, losses, gradients))

    def __call__(self, real: Tensor, labels: Tensor | None) -> Iterator[Turn]:
        self.real.copy_(real)
        if self.labels is not None and labels is not None:
            self.labels.copy_(labels)
        for graph, turn, losses, gradients in self.parts:
            graph.replay()
            for weight, gradient in gradients:
                weight.grad = gradient
            yield Turn(turn.optimisers, dict(zip(turn.losses, losses.clone(), strict=True)))


class Replay:
    """Plays each `kind` of step plainly at first, and then from its recording."""

    def __init__(self) -> None:
        self.recordings: dict[Hashable, _Recording] = {}
        self.seen: Counter[Hashable] = Counter()
        self.pool = torch.cuda.graph_pool_handle()

    def __call__(self, kind: Hashable, turns: Turns, count: int, real: Tensor, labels: Tensor | None) -> Iterator[Turn]:
        self.seen[kind] += 1
        if self.seen[kind] == PLAIN_STEPS_FIRST + 1 and _has_room(real.device):
            self.recordings[kind] = _Recording(turns, count, real, labels, self.pool)
        return self.recordings.get(kind, turns)(real, labels)


def _has_room(device: torch.device) -> bool:
    free, _ = torch.cuda.mem_get_info(device)
    return torch.cuda.max_memory_allocated(device) < LARGEST_MEMORY_SHARE * (free + torch.cuda.memory_reserved(device))
