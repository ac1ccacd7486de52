"""Layers held to a largest singular value of 1."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.parametrize import register_parametrization

FIRST_ITERATIONS = 15


class _SpectralNorm(nn.Module):
    """W / σ(W), with σ from a running power iteration. Unlike torch's own, it stays in float32 under autocast."""

    left: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("left", normalize(torch.randn(len(weight)), dim=0))
        for _ in range(FIRST_ITERATIONS):
            self(weight)

    def forward(self, weight: Tensor) -> Tensor:
        matrix = weight.flatten(1)
        with torch.autocast(weight.device.type, enabled=False):
            with torch.no_grad():
                right = normalize(self.left @ matrix, dim=0)
                left = normalize(matrix @ right, dim=0)
                if self.training:
                    self.left.copy_(left)
            return weight / (left @ matrix @ right)


def spectrally_normalised[Network: nn.Module](network: Network) -> Network:
    for layer in list(network.modules()):
        if isinstance(layer, nn.Conv2d | nn.Linear | nn.Embedding):
            register_parametrization(layer, "weight", _SpectralNorm(layer.weight))
    return network
