"""What proves each paper's file."""

import math

import pytest
import torch
from support import SMALL_NETWORKS, bar_pictures, plain_trainer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import zoo
from zoo.methods import CGAN, NSGAN, WGANGP, Round

SPEC = zoo.Spec(channels=1, height=8, width=8)


class LinearCritic(nn.Module):
    def __init__(self, slope, offset=0.0):
        super().__init__()
        self.slope, self.offset = nn.Parameter(slope.clone()), offset

    def forward(self, pictures, labels):
        return pictures.flatten(1) @ self.slope + self.offset


def game_of(method, critic, real, fake):
    method.discriminator = critic
    game = Round(method, real, None)
    game.fake = fake
    return game


def test_nsgan_value_is_minus_log_4_when_the_discriminator_cannot_tell():
    method = NSGAN(SPEC)
    game = game_of(method, LinearCritic(torch.zeros(64)), torch.randn(5, 1, 8, 8), torch.randn(5, 1, 8, 8))
    assert method.discriminator_loss(game).item() == pytest.approx(math.log(4))
    assert method.generator_loss(game).item() == pytest.approx(math.log(2))


def test_nsgan_gradient_survives_a_confident_discriminator():
    method, fake = NSGAN(SPEC), torch.zeros(1, 1, 8, 8, requires_grad=True)
    game = game_of(method, LinearCritic(torch.ones(64), offset=-20), torch.ones(1, 1, 8, 8), fake)
    (saturating,) = torch.autograd.grad(-method.discriminator_loss(game), fake, retain_graph=True)
    (gradient,) = torch.autograd.grad(method.generator_loss(game), fake)
    assert saturating.abs().max() < 1e-8
    torch.testing.assert_close(gradient, -torch.ones_like(fake))


def test_lazy_r1_makes_up_for_the_steps_that_it_skips():
    method, slope = NSGAN(SPEC, r1_gamma=0.3, r1_every=4), torch.randn(64)
    game = game_of(method, LinearCritic(slope), torch.randn(5, 1, 8, 8), None)
    assert method.r1_penalty(game).item() == pytest.approx(4 * 0.3 / 2 * slope.square().sum().item())


def test_wgan_gp_closed_form_for_a_linear_critic():
    method, slope = WGANGP(SPEC, penalty_weight=10), torch.full([64], 3 / 8)
    game = game_of(method, LinearCritic(slope), torch.ones(5, 1, 8, 8), torch.zeros(5, 1, 8, 8))
    assert method.critic_loss(game).item() == pytest.approx(-24)
    penalty = method.gradient_penalty(game)
    assert penalty.item() == pytest.approx(10 * (3 - 1) ** 2)
    torch.testing.assert_close(
        torch.autograd.grad(penalty, method.discriminator.slope)[0], 10 * 2 * (3 - 1) * slope / 3
    )


def test_wgan_gp_penalises_points_between_real_and_fake():
    class Bowl(nn.Module):
        def forward(self, pictures, labels):
            return pictures.square().sum((1, 2, 3)) / 2

    torch.manual_seed(0)
    method = WGANGP(SPEC, penalty_weight=1)
    game = game_of(method, Bowl(), torch.full([4000, 1, 8, 8], 2 / 8), torch.zeros(4000, 1, 8, 8))
    # The slope is uniform on [0, 2]; at either end alone the penalty would be 1.
    assert method.gradient_penalty(game).item() == pytest.approx(1 / 3, rel=0.05)


@pytest.mark.parametrize("distance", [1.0, 4.0])
def test_wgan_gp_estimates_a_known_distance(distance):
    class Shifted(WGANGP):
        """The fakes are the real pictures, all moved by `distance`."""

        def build_phases(self):
            return [phase for phase in super().build_phases() if phase.name != "generator"]

        def batch_type(self, method, real, labels):
            game = Round(method, real, labels)
            game.fake = real.flip(0) - distance / 8
            return game

    torch.manual_seed(0)
    method = Shifted(SPEC, **SMALL_NETWORKS, penalty_weight=10, lr=2e-3, d_lr_ratio=1, betas=(0.5, 0.99))
    real = 0.02 * torch.randn(64, 1, 8, 8) + distance / 16
    plain_trainer(max_steps=400).fit(method, DataLoader([real] * 400, batch_size=None))
    assert -method.losses["critic"].item() == pytest.approx(distance * (1 + distance / 20), rel=0.05)


def test_cgan_draws_the_class_that_is_asked_for():
    images, labels = bar_pictures(640, side=12)
    torch.manual_seed(0)
    method = CGAN(zoo.Spec(channels=1, height=12, width=12, classes=tuple("abc")), width=8, d_width=8)
    data = TensorDataset(torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(labels))
    plain_trainer(max_steps=600).fit(method, DataLoader(data, 32, shuffle=True))
    asked = torch.arange(90) % 3
    brightest_band = method.averaged().sample(90, labels=asked).view(90, 3, -1).mean(2).argmax(1)
    assert (brightest_band == asked).float().mean() > 0.95


def test_cgan_says_that_it_needs_labels():
    with pytest.raises(zoo.ZooError, match="needs labels"):
        CGAN(SPEC)
