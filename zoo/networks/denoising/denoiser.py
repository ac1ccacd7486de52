"""From a noisy picture, its level and its label, to the picture and the noise that it is likely to consist of."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from zoo.networks.denoising.paths import DATA_DEVIATION, Level, Path
from zoo.networks.labels import LabelEncoder
from zoo.spec import Spec

CONDITION_SIZE = 64
WAVES, HIGHEST_FREQUENCY = 16, 40.0


class Estimate(NamedTuple):
    picture: Tensor
    noise: Tensor


class Denoiser(nn.Module):
    """Scaled to unit variance, x_t is cos φ of the picture and sin φ of the noise. `network` draws the mix at right
    angles to it, from which both follow. So its input and its target have one scale at every level, whatever a method
    regresses (the preconditioning of Karras et al. 2022, arXiv:2206.00364).
    """

    def __init__(self, spec: Spec, path: Path, network: nn.Module) -> None:
        super().__init__()
        self.path, self.network = path, network
        self.encode_level = nn.Linear(2 * WAVES, CONDITION_SIZE)
        self.encode_label = LabelEncoder(spec, CONDITION_SIZE) if spec.labelled else None
        self.mix = nn.Linear(CONDITION_SIZE, CONDITION_SIZE)

    def forward(self, x: Tensor, level: Level, labels: Tensor | None = None, told: Tensor | None = None) -> Estimate:
        """Without `labels`, or for the pictures where `told` is false, the estimate is that of all classes together."""
        signal, noise = DATA_DEVIATION * level.signal, (level.noise - self.path.floor).clamp(min=0)
        length = torch.hypot(signal, noise)
        cos, sin = signal / length, noise / length
        condition = self._condition(torch.atan2(noise, signal).reshape(-1, 1), labels, told)
        across = self.network(x / length, condition.expand(len(x), -1)).float()
        return Estimate(
            (DATA_DEVIATION / length * cos) * x - DATA_DEVIATION * sin * across, sin / length * x + cos * across
        )

    def _condition(self, angles: Tensor, labels: Tensor | None, told: Tensor | None) -> Tensor:
        phases = angles * HIGHEST_FREQUENCY ** torch.linspace(0, 1, WAVES, device=angles.device)
        condition = self.encode_level(torch.cat([phases.sin(), phases.cos()], 1))
        if self.encode_label is not None and labels is not None:
            condition = condition + self.encode_label(labels) * (1 if told is None else told[:, None])
        return silu(self.mix(silu(condition)))
