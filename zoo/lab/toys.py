"""Any method, on points instead of pictures. A point is a picture of one pixel, with a channel per coordinate."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from zoo import methods
from zoo.errors import unknown
from zoo.methods import Round
from zoo.networks.conv import LEAK
from zoo.networks.denoising.denoiser import CONDITION_SIZE
from zoo.networks.denoising.generator import DenoisingGenerator
from zoo.networks.generator import LatentGenerator
from zoo.networks.spectral import spectrally_normalised
from zoo.spec import Spec

# Those that differ only in their objective, so that small dense networks can stand in for theirs.
PLAIN_METHODS = ("gan", "nsgan", "wgan", "wgan-gp", "sngan", "r3gan", "ddpm", "flow-matching", "consistency")
BATCH = 256
WAVE_FREQUENCY = 3

Law = Callable[[int], Tensor]  # draws (N, coordinates)


class Finding(NamedTuple):
    quantity: str
    measured: float
    predicted: float | str


def dense(sizes: list[int], activation: Callable[[], nn.Module] = lambda: nn.LeakyReLU(LEAK)) -> nn.Sequential:
    layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


class PointGenerator(LatentGenerator):
    architecture = "points"
    z_dim = 2

    def __init__(self, spec: Spec, hidden: list[int]) -> None:
        super().__init__(spec)
        self.layers = dense([self.z_dim, *hidden, spec.channels])

    def forward(self, z: Tensor, labels: None = None) -> Tensor:
        return self.layers(z)[..., None, None]


class Waves(nn.Module):
    """A point and `count` random sinusoids of it, by which a network makes out fine detail from the start."""

    def __init__(self, coordinates: int, count: int) -> None:
        super().__init__()
        self.frequencies = WAVE_FREQUENCY * torch.randn(coordinates, count)

    def forward(self, points: Tensor) -> Tensor:
        phases = points.flatten(1) @ self.frequencies
        return torch.cat([points.flatten(1), phases.sin() / WAVE_FREQUENCY, phases.cos() / WAVE_FREQUENCY], 1)


class PointCritic(nn.Module):
    def __init__(self, coordinates: int, hidden: list[int], waves: int) -> None:
        super().__init__()
        self.waves = Waves(coordinates, waves)
        self.layers = dense([coordinates + 2 * waves, *hidden, 1])

    def forward(self, points: Tensor, labels: None = None) -> Tensor:
        return self.layers(self.waves(points)).squeeze(1)


class PointNetwork(nn.Module):
    """In the place of the U-Net."""

    def __init__(self, coordinates: int, hidden: list[int], waves: int) -> None:
        super().__init__()
        self.waves = Waves(coordinates, waves)
        self.layers = dense([coordinates + 2 * waves + CONDITION_SIZE, *hidden, coordinates], nn.SiLU)

    def forward(self, points: Tensor, condition: Tensor) -> Tensor:
        return self.layers(torch.cat([self.waves(points), condition], 1))[..., None, None]


def on_points(
    name: str, coordinates: int, width: int = 64, depth: int = 2, g_depth: int = 2, waves: int = 0, **settings: Any
) -> Any:
    """The method `name` with dense networks and no R1 penalty. `depth` and `g_depth` count hidden layers."""
    if name not in PLAIN_METHODS:
        raise unknown("method for the lab:", name, PLAIN_METHODS)

    def build_discriminator(method: Any) -> nn.Module:
        critic = PointCritic(coordinates, [width] * depth, waves)
        return spectrally_normalised(critic) if isinstance(method, methods.SNGAN) else critic

    def build_network(generator: Any) -> nn.Module:
        return PointNetwork(coordinates, [width] * (depth + 1), waves)

    networks: dict[str, Any] = {
        "build_generator": lambda method: PointGenerator(method.spec, [width] * g_depth),
        "build_discriminator": build_discriminator,
    }
    if issubclass(methods.get(name), methods.Denoising):
        networks = {"generator_type": type("PointDenoising", (DenoisingGenerator,), {"build_network": build_network})}
    kind = type(name, (methods.get(name),), networks)
    unpenalised = {"r1_gamma": 0} if issubclass(kind, methods.NSGAN) else {}
    return kind(Spec.model_construct(channels=coordinates, height=1, width=1), **unpenalised | settings)


def game_between(method: Any, real: Law, fake: Law, count: int = BATCH) -> Round:
    game = Round(method, real(count), None)
    game.fake = fake(count).requires_grad_()
    return game


def critic_steps(method: Any, real: Law, fake: Law, steps: int) -> Iterator[Round]:
    """Train the method's critic alone against fixed fakes, at a falling rate. Yields each round before its update."""
    phases = [phase for phase in method.phases if phase.name != "generator"]
    optimiser = phases[0].optimiser
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, 2 * (1 - step / steps)))
    for _ in range(steps):
        game = game_between(method, real, fake)
        yield game
        optimiser.zero_grad()
        torch.stack([phase.loss(game) for phase in phases]).sum().backward()
        optimiser.step()
        schedule.step()


def trained_critic(method: Any, real: Law, fake: Law, steps: int) -> Round:
    """A large, fresh round after `critic_steps`."""
    for _ in critic_steps(method, real, fake, steps):
        pass
    return game_between(method, real, fake, 50_000)
