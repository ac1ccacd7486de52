"""Scores from features. They equal torch-fidelity's, whose code gives those that it computes quickly."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_fidelity import metric_isc, metric_prc

from zoo.networks.devices import true_float32

KID_SUBSETS, KID_SUBSET_SIZE, KID_SEED = 100, 1000, 2020
IS_SPLITS = 10
NEIGHBOURS = 3
DISTANCE_ROWS, FACTOR_ROWS = 1024, 10_000


def _mean_and_factor(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and a matrix F with at most as many rows as columns whose FᵀF is the covariance."""
    parts = features.split(FACTOR_ROWS)
    mean = torch.stack([part.double().sum(0) for part in parts]).sum(0) / len(features)
    factor = mean.new_empty(0, len(mean))
    for part in parts:
        factor = torch.cat([factor, part - mean])
        factor = torch.linalg.qr(factor, mode="r").R if len(factor) > len(mean) else factor
    return mean, factor / (len(features) - 1) ** 0.5


def frechet_distance(generated: Tensor, real: Tensor) -> float:
    """‖μ₁ - μ₂‖² + tr(Σ₁ + Σ₂ - 2 √(Σ₁Σ₂)).

    The root's trace is the sum of the singular values of F₁F₂ᵀ, which are real for any number of pictures.
    """
    (mean_1, factor_1), (mean_2, factor_2) = _mean_and_factor(generated), _mean_and_factor(real)
    spread = factor_1.square().sum() + factor_2.square().sum() - 2 * torch.linalg.svdvals(factor_1 @ factor_2.T).sum()
    return max(0.0, float((mean_1 - mean_2).square().sum() + spread))


def kernel_distance(generated: Tensor, real: Tensor) -> float:
    """The unbiased MMD² under the kernel (x·y / d + 1)³, as a mean over the subsets that torch-fidelity draws."""
    size, random = min(KID_SUBSET_SIZE, len(generated), len(real)), np.random.RandomState(KID_SEED)
    draws = [[random.choice(len(side), size, replace=False) for side in (generated, real)] for _ in range(KID_SUBSETS)]
    # The subsets of small sets overlap, so one kernel matrix for all of them is less work than one for each.
    shared = len(generated) ** 2 + len(real) ** 2 < KID_SUBSETS * size**2
    total = 0.0
    for group in torch.tensor(np.array(draws)).split(KID_SUBSETS if shared else 1):
        x, y = _Subsets.of(generated, group[:, 0]), _Subsets.of(real, group[:, 1])
        within = sum(side.kernel_sum(side) - side.diagonal_sum() for side in (x, y))
        total += within / (size * (size - 1)) - 2 * x.kernel_sum(y) / size**2
    return total / KID_SUBSETS


class _Subsets(NamedTuple):
    features: Tensor  # (N, d): those that any of the subsets holds
    members: Tensor  # (N, subsets) of 0 and 1

    @classmethod
    def of(cls, features: Tensor, indices: Tensor) -> _Subsets:
        used, places = indices.unique(return_inverse=True)
        return cls(features[used], features.new_zeros(len(used), len(indices)).scatter_(0, places.T, 1))

    def kernel_sum(self, other: _Subsets) -> float:
        """Over each subset's pairs with its partner in `other`."""
        parts = zip(self.features.split(DISTANCE_ROWS), self.members.split(DISTANCE_ROWS), strict=True)
        sums = (self._kernel(rows @ other.features.T) @ other.members * members for rows, members in parts)
        return sum(float(each.double().sum()) for each in sums)

    def diagonal_sum(self) -> float:
        return float(self._kernel(self.features.square().sum(1)).double() @ self.members.sum(1).double())

    def _kernel(self, products: Tensor) -> Tensor:
        return (products / self.features.shape[1] + 1) ** 3


def inception_score(logits: Tensor) -> float:
    """Over splits of a seeded shuffle, so pictures sorted by class score like mixed ones."""
    splits = IS_SPLITS if len(logits) >= IS_SPLITS else 1
    return float(metric_isc.isc_features_to_metric(logits, splits)[metric_isc.KEY_METRIC_ISC_MEAN])


def precision_and_recall(generated: Tensor, real: Tensor) -> tuple[float, float]:
    neighbours = min(NEIGHBOURS, len(generated) - 1, len(real) - 1)
    return metric_prc.calculate_precision_recall_part(generated, real, neighbours, DISTANCE_ROWS)


def scores(
    kinds: Sequence[str], generated: Tensor, real: Tensor, classify: Callable[[Tensor], Tensor]
) -> dict[str, float]:
    values = {}
    with true_float32(generated.device):
        if "fid" in kinds:
            values["fid"] = frechet_distance(generated, real)
        if "is" in kinds:
            values["is"] = inception_score(classify(generated))
        if "kid" in kinds:
            values["kid"] = kernel_distance(generated, real)
        if "precision" in kinds or "recall" in kinds:
            values["precision"], values["recall"] = precision_and_recall(generated, real)
    return {kind: values[kind] for kind in kinds}
