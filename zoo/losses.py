"""Terms that several objectives share. Discriminators return logits."""

import torch
from torch import Tensor
from torch.nn.functional import softplus


def logistic(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """-E log σ(D(x)) - E log(1 - σ(D(G(z)))): minus the value of the GAN game."""
    return softplus(-real_logits).mean() + softplus(fake_logits).mean()


def non_saturating(fake_logits: Tensor) -> Tensor:
    """-E log σ(D(G(z)))."""
    return softplus(-fake_logits).mean()


def wasserstein(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """E D(G(z)) - E D(x): minus a critic's estimate of the Wasserstein distance."""
    return fake_logits.mean() - real_logits.mean()


def slopes(logits: Tensor, pictures: Tensor) -> Tensor:
    """∇D(x) for each picture, as rows that can be differentiated again."""
    (gradient,) = torch.autograd.grad(logits.sum(), pictures, create_graph=True)
    return gradient.flatten(1).float()


def zero_centred_penalty(logits: Tensor, pictures: Tensor) -> Tensor:
    """E ‖∇D(x)‖² / 2. On real pictures this is R1."""
    return slopes(logits, pictures).square().sum(1).mean() / 2
