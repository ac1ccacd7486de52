"""A checked feature extractor."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from zoo.console import say
from zoo.errors import ZooError
from zoo.evaluation import statistics
from zoo.evaluation.pretrained import NETWORKS
from zoo.evaluation.protocol import BACKBONES, check_count, metric_names
from zoo.networks.devices import true_float32
from zoo.pictures.decoding import opaque

# A backbone is known by what it computes, so equivalent copies of its weights share a board.
FINGERPRINTS = {
    "inception": (15.9179, -2.4398, -9.7334, -7.9961, -19.2328, 11.0893),
    "resnet18": (-8.2021, 7.3652, -3.4582, 4.5818, 12.7858, 2.9521),
    "dinov2": (21.3499, 74.6583, -52.1297, 3.2213, -43.4928, 58.7325),
}
FINGERPRINT_TOLERANCE = 2e-3
CPU = torch.device("cpu")


class Backbone:
    """Not an `nn.Module`, so that whatever holds one keeps it out of its checkpoints, casts and `train()` calls."""

    def __init__(self, name: str) -> None:
        self.name, self.device = name, CPU
        with torch.random.fork_rng(devices=[]):
            self.network = NETWORKS[name]().eval().requires_grad_(False)
        self.network.to(memory_format=torch.channels_last)
        expected = torch.tensor(FINGERPRINTS[name])
        if not (self.fingerprint() - expected).norm() <= FINGERPRINT_TOLERANCE * expected.norm():
            raise ZooError(
                f"These weights do not compute the features of {BACKBONES[name].network}, so their scores would mean "
                "nothing. Use the published weights; for Inception, check ZOO_INCEPTION_WEIGHTS."
            )

    def fingerprint(self) -> Tensor:
        """Six weighted sums of the features of a fixed picture."""
        rows, columns, channels = np.indices((48, 48, 3))
        picture = ((rows * columns + 5 * rows + 80 * channels) % 256).astype(np.uint8)
        with true_float32(self.device):
            features = self.features(picture[None])[0]
            return torch.outer(torch.arange(1, 7), torch.arange(len(features))).float().cos() @ features

    def on(self, device: torch.device) -> Backbone:
        """This backbone, or a copy of it on another device."""
        if device == self.device:
            return self
        moved = copy.copy(self)
        moved.network, moved.device = copy.deepcopy(self.network).to(device), device
        return moved

    def features(self, images: np.ndarray) -> Tensor:
        """uint8 (N, H, W, C) to float32 (N, features) on the CPU. Call it under `true_float32`."""
        pixels = torch.tensor(opaque(images), device=self.device).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)
        with torch.no_grad():
            return self.network(pixels).cpu()

    def kinds(self, asked: Sequence[str] | None) -> list[str]:
        """The metrics to compute: those asked for, or all that these weights can give."""
        kinds = list(asked or metric_names(self.name))
        if "is" in kinds and not self._classifier.isfinite().all():
            fault = "These Inception weights have no classifier, so they give no Inception Score."
            if asked:
                raise ZooError(f"{fault} Leave out `is`, or point ZOO_INCEPTION_WEIGHTS at the full weights.")
            say(fault)
            kinds.remove("is")
        return kinds

    def scores(self, kinds: Sequence[str], generated: Tensor, real: Tensor) -> dict[str, float]:
        """Scores by name, from two sets of features."""
        check_count(len(generated), "generated")
        if set(kinds) != {"is"}:
            check_count(len(real), "real")
        values = statistics.scores(kinds, generated, real, lambda features: features @ self._classifier.T)
        return {metric_names(self.name)[kind]: value for kind, value in values.items()}

    @property
    def _classifier(self) -> Tensor:
        return torch.as_tensor(self.network.classifier)
