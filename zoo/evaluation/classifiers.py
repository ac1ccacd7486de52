"""The classifiers that probes judge with."""

import torch
from torch import Tensor, nn

from zoo.networks.reading import Reader
from zoo.pictures.collection import Pictures
from zoo.pictures.tensors import as_floats

BATCH, MOST_STEPS, STEPS_PER_PICTURE = 128, 1500, 2
QUERIES_AT_ONCE = 256


def trained_classifier(pictures: Pictures, labels: Tensor, classes: int) -> nn.Module:
    """A small network that gives class logits. It is seeded and trained on the CPU, so that its verdicts repeat."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        network = Reader(pictures.spec, 16, classes, hidden=128)
        steps = min(MOST_STEPS, STEPS_PER_PICTURE * len(pictures))
        optimiser = torch.optim.Adam(network.parameters(), 3e-3)
        decay = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
        for chosen in torch.randint(len(pictures), (steps, BATCH)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(as_floats(pictures[chosen.numpy()])), labels[chosen]).backward()
            optimiser.step()
            decay.step()
    return network.eval()


def nearest_labels(queries: Tensor, known: Tensor, labels: Tensor) -> Tensor:
    """For each row of `queries`, the label of the nearest row of `known`."""
    half_norms = known.square().sum(1) / 2
    return labels[torch.cat([(half_norms - part @ known.T).argmin(1) for part in queries.split(QUERIES_AT_ONCE)])]
