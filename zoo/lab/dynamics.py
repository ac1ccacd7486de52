"""The smallest GAN: the data is the point 0, the generator is a point θ, and D(x) = ψx."""

import math
from collections.abc import Callable

import torch
from matplotlib.figure import Figure
from torch import Tensor

from zoo import losses
from zoo.lab.toys import Finding

RATE, GAMMA, STEPS = 0.1, 0.3, 400

# From the real point, D's logit on it and D's logit on the fake, to D's loss and G's.
Game = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def _bilinear(real: Tensor, on_real: Tensor, on_fake: Tensor) -> tuple[Tensor, Tensor]:
    value = losses.wasserstein(on_real, on_fake)  # ψθ
    return value, -value


def _penalised(real: Tensor, on_real: Tensor, on_fake: Tensor) -> tuple[Tensor, Tensor]:
    penalty = GAMMA * losses.zero_centred_penalty(on_real, real)
    return losses.logistic(on_real, on_fake) + penalty, losses.non_saturating(on_fake)


def _path(game: Game) -> Tensor:
    """(θ, ψ) after each simultaneous gradient step."""
    points = [torch.tensor([0.5, 0.5], dtype=torch.float64)]
    for _ in range(STEPS):
        point, real = points[-1].clone().requires_grad_(), torch.zeros(1, 1, dtype=torch.float64, requires_grad=True)
        theta, psi = point
        d_loss, g_loss = game(real, psi * real, psi * theta)
        (of_d,), (of_g,) = (torch.autograd.grad(loss, point, retain_graph=True) for loss in (d_loss, g_loss))
        points.append(points[-1] - RATE * torch.stack([of_g[0], of_d[1]]))
    return torch.stack(points)


def oscillation(figure: Figure) -> list[Finding]:
    # Each prediction is the modulus of the eigenvalues of one step, linearised at the equilibrium.
    games = {
        "f = θψ": (_bilinear, math.sqrt(1 + RATE**2)),
        "logistic with R1": (_penalised, math.sqrt(1 - RATE * GAMMA + RATE**2 / 4)),
    }
    findings = []
    for axes, (name, (game, predicted)) in zip(figure.subplots(1, 2), games.items(), strict=True):
        path = _path(game)
        growth = float(path[-1].norm() / path[0].norm()) ** (1 / STEPS)
        findings.append(
            Finding(
                f"% change in the distance from equilibrium per step, {name}", 100 * (growth - 1), 100 * (predicted - 1)
            )
        )
        axes.plot(*path.T)
        axes.plot(*path[0], "C3o", label="start")
        axes.plot(0, 0, "k+", label="equilibrium")
        axes.set(title=name, xlabel="generator θ", ylabel="discriminator ψ")
        axes.legend()
    return findings
