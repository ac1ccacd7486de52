"""ADA and DiffAugment, as options of any GAN."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import GANS, SMALL_NETWORKS, TINY, assert_same_tensors, plain_trainer, released_tensors
from test_method_contract import SPEC, loader, seeded

import zoo
from zoo.augment.ada import HIGHEST_PROBABILITY, AdaptiveAugment
from zoo.augment.colour import recoloured, split_colours
from zoo.augment.diffaugment import DiffAugment
from zoo.augment.warp import warped

pytestmark = pytest.mark.usefixtures("brief_copy_check")


def ada_at(probability, channels=3):
    ada = AdaptiveAugment(channels, target=0.6, ramp_kimg=1)
    ada.probability.fill_(probability)
    return ada


@given(st.integers(8, 20), st.integers(8, 20), st.sampled_from([1, 3]))
def test_ada_at_0_changes_nothing(height, width, channels):
    pictures = torch.randn(3, channels, height, width)
    torch.testing.assert_close(ada_at(0, channels)(pictures), pictures, atol=1e-4, rtol=0)


def test_ada_applies_each_transform_with_its_probability():
    torch.manual_seed(0)
    p, pictures = 0.1, torch.randn(1, 3, 8, 8).expand(8000, -1, -1, -1)
    untouched = ((ada_at(p)(pictures) - pictures).abs().amax((1, 2, 3)) < 1e-4).float().mean()
    # Eight transforms always change a picture. The two flips, the quarter turns and the shift may draw no change.
    assert untouched == pytest.approx((1 - p) ** 8 * (1 - p / 2) ** 2 * (1 - 3 * p / 4) ** 2, abs=0.02)


def test_ada_turns_a_wide_picture_without_stretching_it():
    ada = ada_at(1)
    ada._applied = lambda count, transforms, *_: torch.full([transforms, count], float(transforms == 2))
    to_pixels = torch.diag(torch.tensor([30.0, 10.0]))
    turns = to_pixels @ ada._warps(20, 10, 30)[:, :, :2] @ to_pixels.inverse()
    torch.testing.assert_close(turns @ turns.mT, torch.eye(2).expand(20, 2, 2))


def test_a_third_of_a_turn_of_hue_takes_red_to_green():
    one, red = torch.ones(1), torch.tensor([1.0, 0, 0]).view(1, 3, 1, 1)
    turned = recoloured(split_colours(red, 3), one, one, 0 * one, one * 2 * torch.pi / 3)
    torch.testing.assert_close(turned, red.roll(1, 1))


def test_diffaugment_shifts_by_whole_pixels_and_cuts_out_a_square():
    torch.manual_seed(0)
    board = ((torch.arange(32) + torch.arange(32)[:, None]) % 2 + 5.0).expand(300, 1, 32, 32)
    seen = DiffAugment(1)(board)
    assert {len(picture[picture != 0].round(decimals=2).unique()) for picture in seen[:20]} == {2}
    hidden = (seen == 0).float().mean((1, 2, 3))
    assert 1 / 16 <= hidden.min() < 0.25 < hidden.max() <= 1 / 4 + 1 - (7 / 8) ** 2


def test_a_warp_has_a_second_derivative():
    pictures, matrices = torch.randn(2, 1, 4, 5, requires_grad=True), torch.randn(2, 2, 3)
    jacobian = torch.autograd.functional.jacobian(lambda x: warped(x, matrices), pictures).view(40, 40)
    hessian = torch.autograd.functional.hessian(lambda x: warped(x, matrices).square().sum() / 2, pictures)
    torch.testing.assert_close(hessian.view(40, 40), jacobian.T @ jacobian)


@pytest.mark.parametrize("augment", ["ada", "diffaugment"])
@pytest.mark.parametrize("name", GANS)
def test_every_discriminator_sees_only_augmented_pictures(name, augment):
    method = seeded(zoo.methods.get(name), augment=augment)
    plain_trainer(max_steps=2, precision="bf16-mixed").fit(method, loader(method))
    assert all(weight.grad.isfinite().all() for weight in method.discriminator.parameters())

    method.eval().transient["augment"].register_forward_hook(lambda _, __, seen: seen * torch.nan)
    game = method.batch_type(
        method, torch.rand(4, *method.spec.sample_shape), torch.arange(4) % 2 if method.spec.labelled else None
    )
    for judged in getattr(game, "games", [game]):
        assert judged.real_logits.isnan().all()
        assert judged.fake_logits.isnan().all()


@pytest.mark.parametrize("name", ["stylegan2", "wgan-gp"])
def test_adas_probability_rises_on_a_tiny_set_up_to_its_cap(name):
    torch.manual_seed(0)
    method = zoo.methods.get(name)(
        SPEC, **SMALL_NETWORKS | {"d_width": 16}, augment="ada", ada_kimg=0.5, ada_target=0.3
    )
    seen, ada = [], method.transient["augment"]
    ada.register_forward_hook(lambda *_: seen.append(ada.probability.item()))
    plain_trainer(max_steps=120).fit(method, loader(count=8))
    assert seen[0] == 0
    assert 0.2 < max(seen) <= HIGHEST_PROBABILITY + 1e-6
    ada.confidence.value.fill_(1)
    ada.adapt(10_000)
    assert ada.probability == pytest.approx(HIGHEST_PROBABILITY)


def test_a_release_holds_no_trace_of_augmentation_and_any_model_fine_tunes_with_it(finished_run, bars, tmp_path):
    runs = {
        name: zoo.finetune(finished_run, bars, out=tmp_path / name, kimg=0.08, augment=augment, **TINY).parent
        for name, augment in (("plain", "none"), ("ada", "ada"), ("first", "diffaugment"), ("second", "diffaugment"))
    }
    assert released_tensors(runs["ada"]).keys() == released_tensors(runs["plain"]).keys()
    assert_same_tensors(released_tensors(runs["first"]), released_tensors(runs["second"]))
    assert not torch.equal(zoo.load(runs["first"]).sample(2), zoo.load(runs["plain"]).sample(2))
