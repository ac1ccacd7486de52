"""What a critic learns when the generator stands still."""

import math
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.distributions import Normal

from zoo.lab.toys import Finding, Law, critic_steps, game_between, on_points, trained_critic

CALM: dict[str, Any] = {"betas": (0.5, 0.99), "d_lr_ratio": 1}


def _blob(*centre: float, deviation: float = 0.05) -> Law:
    return lambda count: torch.tensor(centre) + deviation * torch.randn(count, len(centre))


def optimal_discriminator(figure: Figure) -> list[Finding]:
    real, fake = Normal(-0.5, 0.5), Normal(0.5, 0.9)
    method = on_points("gan", 1, **CALM, lr=5e-3)
    game = trained_critic(method, lambda n: real.sample((n, 1)), lambda n: fake.sample((n, 1)), 3000)
    x = torch.linspace(-5, 5, 2001)
    p_real, p_fake = real.log_prob(x).exp(), fake.log_prob(x).exp()
    mixture = (p_real + p_fake) / 2
    jsd = sum(float(torch.trapezoid(torch.xlogy(p, p / mixture), x)) for p in (p_real, p_fake)) / 2
    best, learnt = p_real / (2 * mixture), method.discriminator(x[:, None]).sigmoid().detach()

    axes = figure.subplots()
    axes.fill_between(x, p_real, alpha=0.25, label="real density")
    axes.fill_between(x, p_fake, alpha=0.25, label="fake density")
    axes.plot(x, learnt, "C3", label="learnt σ(D(x))")
    axes.plot(x, best, "k--", label="real / (real + fake)")
    axes.set(xlim=(-2, 3), xlabel="x")
    axes.legend()
    return [
        Finding("value of the game", -method.discriminator_loss(game).item(), 2 * jsd - math.log(4)),
        Finding("mean distance of σ(D) from the best", float(torch.trapezoid((learnt - best).abs() * mixture, x)), 0),
    ]


def _pull(method: Any, game: Any) -> float:
    """How hard the generator's loss pulls at a fake, on average."""
    (gradient,) = torch.autograd.grad(method.generator_loss(game), game.fake, retain_graph=True)
    return float(gradient.norm(dim=1).sum())


def vanishing_gradient(figure: Figure) -> list[Finding]:
    real, fake, distance, steps = _blob(1, 0), _blob(-1, 0), 2, 1000
    minimax, non_saturating, wasserstein = (on_points(name, 2, **CALM, lr=1e-3) for name in ("gan", "nsgan", "wgan-gp"))
    # Both logistic losses read the same discriminator's logits from the round.
    logistic = [
        (_pull(minimax, game), _pull(non_saturating, game)) for game in critic_steps(minimax, real, fake, steps)
    ]
    pulls = dict(zip(("gan", "nsgan"), zip(*logistic, strict=True), strict=True))
    pulls["wgan-gp"] = tuple(_pull(wasserstein, game) for game in critic_steps(wasserstein, real, fake, steps))

    axes = figure.subplots()
    for name, curve in pulls.items():
        axes.semilogy(curve, label=name)
    axes.set(xlabel="discriminator steps", ylabel="gradient on a fake")
    axes.legend()
    predicted = {"gan": 0, "nsgan": "above 0", "wgan-gp": 1 + distance / (2 * wasserstein.settings.penalty_weight)}
    return [Finding(f"final gradient, {name}", curve[-1], predicted[name]) for name, curve in pulls.items()]  # type: ignore[arg-type]


def _line(place: float) -> Law:
    return lambda count: torch.stack([torch.full([count], place), torch.rand(count)], 1)


def parallel_lines(figure: Figure) -> list[Finding]:
    gaps, js, w, kl = [-1.0, -0.5, -0.2, 0.0, 0.2, 0.5, 1.0], [], [], []
    for gap in gaps:
        logistic, wasserstein = (
            on_points("gan", 2, **CALM, lr=5e-3),
            on_points("wgan-gp", 2, **CALM, lr=5e-3, penalty_weight=0.5),
        )
        game = trained_critic(logistic, _line(0.0), _line(gap), 800)
        js.append((math.log(4) - logistic.discriminator_loss(game).item()) / 2)
        kl.append(game.real_logits.mean().item())  # the best logit is log(real / fake)
        game = trained_critic(wasserstein, _line(0.0), _line(gap), 800)
        w.append(_distance(-wasserstein.critic_loss(game).item(), wasserstein.settings.penalty_weight))

    dense = torch.linspace(-1, 1, 401)
    theory = {"Jensen-Shannon": (dense.abs() > 1e-4) * math.log(2), "Wasserstein": dense.abs()}
    for axes, (title, curve), measured in zip(figure.subplots(1, 2), theory.items(), (js, w), strict=True):
        axes.plot(dense, curve, "k--", label="predicted")
        axes.plot(gaps, measured, "C3o", label="measured")
        axes.set(title=title, xlabel="gap φ between the lines", xticks=[-1, 0, 1])
        axes.legend()
    return [
        finding
        for gap, *measured in list(zip(gaps, kl, js, w, strict=True))[3:]
        for finding in (
            Finding(f"KL at φ = {gap}", measured[0], "grows without bound" if gap else 0),
            Finding(f"JS at φ = {gap}", measured[1], math.log(2) if gap else 0),
            Finding(f"W at φ = {gap}", measured[2], abs(gap)),
        )
    ]


def _distance(estimate: float, penalty_weight: float) -> float:
    """W from a penalised critic's estimate, which is W (1 + W / 2λ)."""
    return penalty_weight * (math.sqrt(max(0, 1 + 2 * estimate / penalty_weight)) - 1)


def _gradients_by_layer(method: Any, real: Law, fake: Law) -> list[float]:
    """The norm of the critic's gradient at the input of each layer, from the last to the first."""
    x, inputs = game_between(method, real, fake).fake, []
    for layer in method.discriminator.layers:
        inputs += [x] if isinstance(layer, nn.Linear) else []
        x = layer(x)
    return [float(gradient.norm(dim=1).mean()) for gradient in torch.autograd.grad(x.sum(), inputs[::-1])]


def clipping(figure: Figure) -> list[Finding]:
    real, fake = _blob(0.5, 0, deviation=0.3), _blob(-0.5, 0, deviation=0.3)
    critics = {f"clipped to {c}": on_points("wgan", 2, depth=10, clip=c, lr=c / 20, d_lr_ratio=1) for c in (0.01, 0.1)}
    critics["penalised"] = on_points("wgan-gp", 2, depth=10, **CALM, lr=1e-3, penalty_weight=1)
    histogram, by_layer = figure.subplots(1, 2)
    findings = []
    predictions = [("most", "vanishes"), ("most", "explodes"), ("few", "near 1")]
    for (name, method), (at_edges, growth) in zip(critics.items(), predictions, strict=True):
        trained_critic(method, real, fake, 600)
        weights: Tensor = torch.cat([w.detach().flatten() for w in method.discriminator.parameters() if w.ndim == 2])
        weights /= weights.abs().max()
        norms = _gradients_by_layer(method, real, fake)
        histogram.hist(weights, 41, density=True, histtype="step", label=name)
        by_layer.semilogy(norms, "o-", label=name)
        findings += [
            Finding(f"share of weights at the edges, {name}", float((weights.abs() > 0.9).float().mean()), at_edges),
            Finding(f"gradient at the input, {name}", norms[-1], growth),
        ]
    histogram.set(xlabel="weight over the largest weight", ylabel="density", xticks=[-1, 0, 1])
    by_layer.set(xlabel="layers back from the output", ylabel="gradient")
    by_layer.legend()
    return findings
