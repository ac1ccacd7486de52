"""What proves each paper's file."""

import math

import numpy as np
import pytest
import torch
from support import SMALL_NETWORKS, bar_pictures, plain_trainer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import zoo
from zoo.methods import ACGAN, CGAN, LAPGAN, NSGAN, SNGAN, WGAN, WGANGP, BiGAN, InfoGAN, MinimaxGAN, Round
from zoo.networks.pyramid import decompose, enlarged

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


def critic_at(kind, distance, **settings):
    """A method whose critic alone has trained, on fakes that are the real pictures moved by `distance`."""

    class Shifted(kind):
        def build_phases(self):
            return [phase for phase in super().build_phases() if phase.name != "generator"]

        def batch_type(self, method, real, labels):
            game = Round(method, real, labels)
            game.fake = real.flip(0) - distance / 8
            return game

    torch.manual_seed(0)
    method = Shifted(SPEC, **SMALL_NETWORKS | settings)
    real = 0.02 * torch.randn(64, 1, 8, 8) + distance / 16
    plain_trainer(max_steps=400).fit(method, DataLoader([real] * 400, batch_size=None))
    return method


@pytest.mark.parametrize("distance", [1.0, 4.0])
def test_wgan_gp_estimates_a_known_distance(distance):
    method = critic_at(WGANGP, distance, penalty_weight=10, lr=2e-3, d_lr_ratio=1, betas=(0.5, 0.99))
    assert -method.losses["critic"].item() == pytest.approx(distance * (1 + distance / 20), rel=0.05)


def trained_on_bars(kind, steps=600, **settings):
    images, labels = bar_pictures(640, side=12)
    torch.manual_seed(0)
    method = kind(zoo.Spec(channels=1, height=12, width=12, classes=tuple("abc")), width=8, d_width=8, **settings)
    data = TensorDataset(torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(labels))
    plain_trainer(max_steps=steps).fit(method, DataLoader(data, 32, shuffle=True))
    return method


def share_in_the_asked_class(method):
    asked = torch.arange(90) % 3
    brightest_band = method.averaged().sample(90, labels=asked).view(90, 3, -1).mean(2).argmax(1)
    return (brightest_band == asked).float().mean()


def test_cgan_draws_the_class_that_is_asked_for():
    assert share_in_the_asked_class(trained_on_bars(CGAN)) > 0.95


def test_cgan_says_that_it_needs_labels():
    with pytest.raises(zoo.ZooError, match="needs labels"):
        CGAN(SPEC)


def test_gan_is_zero_sum_and_its_gradient_vanishes_under_a_confident_discriminator():
    method = MinimaxGAN(SPEC)
    for offset, slope in ((0, -0.5), (-20, 0)):
        fake = torch.zeros(1, 1, 8, 8, requires_grad=True)
        game = game_of(method, LinearCritic(torch.ones(64), offset), torch.zeros(1, 1, 8, 8), fake)
        (of_value,) = torch.autograd.grad(-method.discriminator_loss(game), fake, retain_graph=True)
        (gradient,) = torch.autograd.grad(method.generator_loss(game), fake)
        assert torch.equal(gradient, of_value)
        torch.testing.assert_close(gradient, torch.full_like(fake, slope), atol=1e-8, rtol=0)


def test_wgan_stays_in_its_box_and_tracks_a_known_distance_up_to_scale():
    scales = []
    for distance in (4.0, 8.0, 12.0):  # large enough that the biases hardly matter
        method = critic_at(WGAN, distance, d_width=24, lr=2e-3, d_lr_ratio=0.1)
        assert max(weight.abs().max().item() for weight in method.discriminator.parameters()) == pytest.approx(0.01)
        scales.append(-method.losses["critic"].item() / distance)
    assert 0 < max(scales) < 1.3 * min(scales)


@pytest.mark.parametrize("kind", [WGAN, WGANGP, SNGAN])
def test_a_generator_climbs_its_critics_slope(kind):
    method, fake, slope = kind(SPEC), torch.zeros(1, 1, 8, 8, requires_grad=True), torch.randn(64)
    (gradient,) = torch.autograd.grad(method.generator_loss(game_of(method, LinearCritic(slope), fake, fake)), fake)
    torch.testing.assert_close(gradient.flatten(), -slope)


def test_sngan_hinge_ignores_what_is_past_the_margin():
    method, pictures = SNGAN(SPEC), torch.tensor([3.0, 0.25]).view(2, 1, 1, 1).expand(2, 1, 8, 8)
    game = game_of(method, LinearCritic(torch.ones(64) / 64), pictures.clone(), -2 * pictures)
    assert method.discriminator_loss(game).item() == pytest.approx(0.75 / 2 + 0.5 / 2)


def test_sngan_keeps_every_largest_singular_value_at_1_and_projects_classes():
    method = trained_on_bars(SNGAN, conditional=True)
    layers = [
        layer for layer in method.discriminator.modules() if isinstance(layer, nn.Conv2d | nn.Linear | nn.Embedding)
    ]
    norms = [torch.linalg.matrix_norm(layer.weight.flatten(1), 2).item() for layer in layers]
    assert norms == pytest.approx([1] * 5, abs=0.05)
    assert share_in_the_asked_class(method) > 0.95


def unseen_bars():
    images, labels = bar_pictures(90, side=12, seed=1)
    return torch.from_numpy(images).permute(0, 3, 1, 2) / 127.5 - 1, torch.from_numpy(labels)


def test_acgan_draws_the_asked_class_and_classifies_unseen_pictures():
    method, (pictures, labels) = trained_on_bars(ACGAN), unseen_bars()
    assert share_in_the_asked_class(method) > 0.95
    assert torch.equal(method.averaged().classify(pictures).argmax(1), labels)


def blind(method, labels=None):
    """A round in which D and Q give zeros, whatever they see."""
    for weight in (*method.discriminator.parameters(), *method.generator.reader.head.parameters()):
        nn.init.zeros_(weight)
    return method.batch_type(method, torch.randn(4000, *SPEC.shape), labels)


def test_acgan_scores_the_classes_of_real_and_fake_pictures():
    method = ACGAN(SPEC.model_copy(update={"classes": tuple("abc")}), **SMALL_NETWORKS, class_weight=0.5)
    game = blind(method, torch.arange(4000) % 3)
    assert method.discriminator_loss(game).item() == pytest.approx(math.log(4) + math.log(3))
    assert method.generator_loss(game).item() == pytest.approx(math.log(2) + math.log(3) / 2)


def test_infogan_pays_for_continuous_codes_that_it_cannot_read():
    torch.manual_seed(0)
    method = InfoGAN(SPEC, **SMALL_NETWORKS, continuous=2, continuous_weight=0.6)
    # A uniform code has a variance of 1/3, and a blind Q knows nothing of the category.
    assert method.information(blind(method)).item() == pytest.approx(-0.6 * 2 / 3 / 2, rel=0.05)


def test_a_method_that_takes_labels_gets_networks_that_read_them():
    class Conditional(NSGAN):
        takes_labels = classmethod(lambda cls, settings: True)

    assert share_in_the_asked_class(trained_on_bars(Conditional)) > 0.95


def test_infogan_bound_nears_the_entropy_and_its_code_clusters_without_labels():
    method = trained_on_bars(InfoGAN, categories=3, continuous=1, continuous_weight=0, jitter=0.05, z_dim=16)
    pictures, labels = unseen_bars()
    assert method.spec.classes == ()
    bound = method.information(method.batch_type(method, pictures, None)) / method.settings.category_weight
    assert 0.9 * math.log(3) < bound <= math.log(3) + 1e-6
    clusters = method.averaged().classify(pictures).argmax(1)
    assert len(set(clusters.tolist())) == len(set(zip(clusters.tolist(), labels.tolist(), strict=True))) == 3


def test_bigan_reconstructions_are_closer_to_their_picture_than_to_another():
    pictures = unseen_bars()[0]
    rebuilt = trained_on_bars(BiGAN, steps=1000, z_dim=8).averaged().reconstruct(pictures)
    own, other = ((rebuilt - target).square().mean((1, 2, 3)) for target in (pictures, pictures.roll(1, 0)))
    assert (own < other / 2).float().mean() > 0.9


@pytest.mark.parametrize("size", [(32, 32), (29, 43)])
def test_lapgan_pyramid_reconstructs_exactly(size):
    specs = LAPGAN(zoo.Spec(channels=3, height=size[0], width=size[1]), **SMALL_NETWORKS).generator.specs
    pictures = torch.randn(2, 3, *size)
    (rebuilt, _), *finer = decompose(pictures, specs)
    for (detail, _), spec in zip(finer, specs[1:], strict=True):
        rebuilt = enlarged(rebuilt, spec) + detail
    torch.testing.assert_close(rebuilt, pictures)


def test_lapgan_levels_share_no_gradient():
    method = LAPGAN(zoo.Spec(channels=1, height=16, width=16), **SMALL_NETWORKS)
    for k, level in enumerate(method.batch_type(method, torch.randn(4, 1, 16, 16), None).games):
        method.zero_grad()
        (method.generator_loss(level) + method.discriminator_loss(level) + method.r1_penalty(level)).backward()
        reached = {name for name, weight in method.named_parameters() if weight.grad is not None}
        own = (f"generator.stages.{k}.", f"discriminator.{k}.")
        assert reached == {name for name, _ in method.named_parameters() if name.startswith(own)}


def test_lapgan_judges_detail_beside_the_picture_that_it_is_for():
    method = LAPGAN(zoo.Spec(channels=1, height=16, width=16), **SMALL_NETWORKS)
    level = method.batch_type(method, torch.randn(4, 1, 16, 16), None).games[-1]
    logits, level.coarse = level.logits(level.real), level.coarse.flip(0)
    assert not torch.allclose(level.logits(level.real), logits)


def test_lapgan_sharpens_a_given_small_picture():
    generator, pictures = trained_on_bars(LAPGAN, levels=2).averaged(), unseen_bars()[0]
    small = nn.functional.avg_pool2d(pictures, 2)
    refined, plain = generator.refine(small), enlarged(small, generator.spec)
    # Rows are compared by their means, since the grain within them is random.
    assert (refined - pictures).mean(3).abs().mean() < (plain - pictures).mean(3).abs().mean() / 1.5


def test_cgan_follows_a_real_vector(tmp_path):
    tones = np.random.default_rng(0).uniform(30, 220, (640, 2))  # of the upper half and of the lower
    images = tones.repeat(6, 1)[:, :, None].repeat(12, 2).astype(np.uint8)
    np.savez(tmp_path / "halves.npz", images=images, labels=tones)
    run = zoo.train("cgan", tmp_path / "halves.npz", out=tmp_path / "run", kimg=25, batch=32, width=8, d_width=8)
    generator = zoo.load(run)
    drawn = generator.sample(64, labels=tones[:64]).view(64, 2, -1).mean(2) * 127.5 + 127.5
    assert np.abs(drawn.numpy() - tones[:64]).mean() < 15  # 63 if the label were ignored
    assert torch.equal(generator.sample(2, labels="40, 200"), generator.sample(2, labels=[40, 200]))
    assert generator.sample(500).mean((1, 2, 3)).std() * 127.5 == pytest.approx(tones.mean(1).std(), rel=0.25)
    with pytest.raises(zoo.ZooError, match="vector of 2 numbers"):
        generator(torch.zeros(1, generator.z_dim), torch.full((1, 2), torch.nan))
    with pytest.raises(zoo.ZooError, match="vector of 2 numbers"):
        generator.sample(2, labels=[1, 2, 3])
    with pytest.raises(zoo.ZooError, match="train cgan"):
        ACGAN(generator.spec)
