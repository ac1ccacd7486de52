"""Scores from features. Apart from the Fréchet distance, the arithmetic is torch-fidelity's."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch_fidelity import metric_isc, metric_kid, metric_prc

from zoo.networks.devices import true_float32

KID_SUBSETS, KID_SUBSET_SIZE = 100, 1000
IS_SPLITS = 10
NEIGHBOURS = 3
DISTANCE_ROWS = 2048


def _mean_and_factor(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and a matrix F with at most as many rows as columns whose FᵀF is the covariance."""
    features = features.double()
    mean = features.mean(0)
    factor = (features - mean) / (len(features) - 1) ** 0.5
    return mean, torch.linalg.qr(factor, mode="r").R if len(factor) > factor.shape[1] else factor


def frechet_distance(generated: Tensor, real: Tensor) -> float:
    """‖μ₁ - μ₂‖² + tr(Σ₁ + Σ₂ - 2 √(Σ₁Σ₂)).

    The root's trace is the sum of the singular values of F₁F₂ᵀ, which are real for any number of pictures.
    """
    (mean_1, factor_1), (mean_2, factor_2) = _mean_and_factor(generated), _mean_and_factor(real)
    spread = factor_1.square().sum() + factor_2.square().sum() - 2 * torch.linalg.svdvals(factor_1 @ factor_2.T).sum()
    return max(0.0, float((mean_1 - mean_2).square().sum() + spread))


def kernel_distance(generated: Tensor, real: Tensor) -> float:
    size = min(KID_SUBSET_SIZE, len(generated), len(real))
    subsets = 1 if len(generated) == len(real) == size else KID_SUBSETS  # every subset would be the whole
    result = metric_kid.kid_features_to_metric(
        generated, real, kid_subset_size=size, kid_subsets=subsets, verbose=False
    )
    return float(result[metric_kid.KEY_METRIC_KID_MEAN])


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
