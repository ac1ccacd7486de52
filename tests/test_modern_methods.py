"""What proves StyleGAN2, StyleGAN3 and R3GAN, beside the files of `test_importing`."""

import json
import math
import re
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import SMALL_NETWORKS, TINY, TINY_OPTIONS, finish, plain_trainer, start
from test_methods import SPEC, LinearCritic, game_of, share_in_the_asked_class, trained_on_bars
from torch.nn.functional import conv2d, pad

import zoo
from zoo.cli import main
from zoo.methods import R3GAN, StyleGAN2, StyleGAN3
from zoo.models.loading import write_generator
from zoo.networks import resampling
from zoo.networks.convolution import convolved
from zoo.networks.styles import filters
from zoo.networks.styles.stylegan2 import StyleGAN2Generator
from zoo.networks.styles.stylegan3 import StyleGAN3Generator
from zoo.training.callbacks import Budget
from zoo.validation import read_yaml

COLOUR = zoo.Spec(channels=3, height=32, width=32)


@given(st.sampled_from([1, 2]), st.sampled_from([1, 2, 4]), st.integers(3, 8), st.integers(0, 1))
def test_convolved_has_the_second_derivatives_that_a_penalty_needs(stride, groups, side, padding):
    x, weight = (torch.randn(shape).double().requires_grad_() for shape in ([2, 4, side, 5], [4, 4 // groups, 3, 3]))

    def derivatives(y):
        (slope,) = torch.autograd.grad(y.tanh().sum(), x, create_graph=True)
        return y, slope, torch.autograd.grad(slope.square().sum() + y.sum(), (x, weight))

    ours = convolved(x, weight, (stride, stride), (padding, padding), groups)
    torch.testing.assert_close(derivatives(ours), derivatives(conv2d(x, weight, None, stride, padding, 1, groups)))


@given(
    st.sampled_from([resampling.BILINEAR, filters.separable(12, 0.2, 0.1), filters.radial(12, 0.2, 0.1)]),
    st.sampled_from([(2, 1, 0), (4, 1, -6), (2, 1, 14), (1, 2, 0), (1, 1, 1), (1, 1, -1)]),
    st.sampled_from([0, 1000]),
)
def test_both_ways_to_resample_equal_the_definition(taps, factors, longest_matrix):
    (up, down, growth), x = factors, torch.randn(2, 3, 8, 10).double()
    size = [side * up // down + growth for side in x.shape[2:]]
    kernel = torch.tensor(taps, dtype=torch.float64)
    kernel = (kernel if kernel.ndim == 2 else kernel.outer(kernel)) * up**2
    spread = torch.zeros(6, 1, 7 * up + 1, 9 * up + 1).double()
    spread[..., ::up, ::up] = x.flatten(0, 1)[:, None]
    border = ((size[0] - 1) * down + len(kernel) - spread.shape[2]) // 2
    defined = conv2d(pad(spread, [border] * 4), kernel[None, None], stride=down).view(2, 3, *size)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resampling, "LONGEST_MATRIX_SIDE", longest_matrix)
        torch.testing.assert_close(resampling.resampled(x, taps, size, up, down), defined)


def decibels(first, second):
    """The peak signal-to-noise ratio within the central disc, for pictures scaled to a deviation of 0.5."""
    places = torch.arange(32) - 15.5
    difference = (first - second)[..., places.hypot(places[:, None]) < 10] / (2 * first.std())
    return 10 * math.log10(4 / difference.square().mean().item())


@torch.no_grad()
def test_stylegan3_follows_a_translation_far_better_than_stylegan2():
    torch.manual_seed(0)
    z = torch.randn(4, 64)
    third, second = StyleGAN3Generator(COLOUR, width=8).eval(), StyleGAN2Generator(COLOUR, width=8).eval()
    still = third(z), second(z)
    third.waves.transform[0, 2] = -3 / 32
    # StyleGAN2's input is a 4x4 grid, which moves by 3/8 of a cell through its Fourier series.
    constant, turn = second.start["constant"], torch.exp(-2j * math.pi * torch.fft.fftfreq(4) * 3 / 8)
    constant.copy_(torch.fft.ifft(torch.fft.fft(constant) * turn).real)
    ours, theirs = (decibels(old.roll(3, 3), moved(z)) for old, moved in zip(still, (third, second), strict=True))
    print(f"translation: {ours:.1f} dB against {theirs:.1f} dB")
    assert ours > max(45, theirs + 20)


@torch.no_grad()
def test_only_configuration_r_follows_a_rotation():
    def equivariance(radial):
        torch.manual_seed(0)
        generator, z = StyleGAN3Generator(COLOUR, width=8, radial=radial).eval(), torch.randn(4, 64)
        still = generator(z)
        generator.waves.transform[:2, :2] = torch.tensor([[0, -1], [1, 0]])
        return decibels(still.rot90(1, (2, 3)), generator(z))

    assert equivariance(True) > 60 > 30 > equivariance(False)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [StyleGAN2, StyleGAN3, R3GAN])
def test_it_draws_the_class_that_is_asked_for_even_when_truncated(kind):
    method = trained_on_bars(kind, steps=400, conditional=True)
    assert share_in_the_asked_class(method) > 0.95
    centres = method.averaged().sample(3, labels=[0, 1, 2], truncation=0)
    assert centres.view(3, 3, -1).mean(2).argmax(1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("kind", [StyleGAN2, StyleGAN3])
def test_truncation_pulls_towards_the_mean_style(kind):
    generator = kind(SPEC, **SMALL_NETWORKS).averaged()
    z = torch.randn(4000, 16)
    w, half = generator.mapping(z), generator.mapping(z, truncation=0.5)
    torch.testing.assert_close(half.mean(0), w.mean(0), atol=0.05, rtol=0)
    torch.testing.assert_close(half.std(0), w.std(0) / 2)
    assert generator.sample(4, truncation=0, constant_noise=True).std(0).max() < 1e-5


def test_mixing_takes_coarse_styles_from_the_row_and_fine_ones_from_the_column(bars, tmp_path, refused):
    model = zoo.train("stylegan2", bars, out=tmp_path / "run", kimg=0.04, mixing=0.9, path_weight=2, **TINY)
    generator = zoo.load(model)
    grid = generator.mix(3, seed=2, split=2)
    torch.testing.assert_close(grid.diagonal().permute(3, 0, 1, 2), generator.sample(3, seed=2, constant_noise=True))
    torch.nn.init.zeros_(generator.blocks[0].layer.style.weight)  # it reads the first style, and no other does
    columns = generator.mix(3, seed=2, split=1)
    torch.testing.assert_close(columns[0], columns[1])
    assert not torch.allclose(columns[:, 0], columns[:, 1])
    assert main(["mix", str(model), "-n", "3", "--out", str(tmp_path / "grid.png")]) == 0
    assert Image.open(tmp_path / "grid.png").size == (52, 52)
    assert "Split them at 1 to 5" in refused("mix", model, "--split", 6, "--out", tmp_path / "grid.png")


def test_training_mixes_its_share_of_styles():
    method = StyleGAN2(SPEC, **SMALL_NETWORKS, mixing=0.7)
    method.generator.synthesis = lambda w: w
    w = method.batch_type(method, torch.zeros(2000, *SPEC.shape), None).fake
    assert (w.diff(dim=1).any(2).sum(1) == 1).float().mean() == pytest.approx(0.7, abs=0.05)


def test_the_path_length_of_an_orthogonal_map_is_known():
    method = StyleGAN2(SPEC, **SMALL_NETWORKS, path_weight=2, path_every=4)
    method.generator.synthesis = lambda w: 3 * w.view(-1, *SPEC.shape)  # 4 styles of 16 numbers
    penalty = method.path_penalty(method.batch_type(method, torch.zeros(4000, *SPEC.shape), None))
    assert penalty.item() == pytest.approx(2 * 4 * (0.99 * 3 / 2) ** 2, rel=0.03)


def test_noise_is_constant_in_a_call_and_belongs_to_the_picture_in_a_sample():
    generator, z = StyleGAN2Generator(COLOUR, width=4).eval(), torch.randn(1, 64)
    torch.nn.init.ones_(generator.blocks[-1].layer.grain.strength)
    assert torch.equal(generator(z), generator(z))
    assert torch.equal(generator.sample(3)[:2], generator.sample(2))
    assert not torch.equal(generator.sample(2), generator.sample(2, constant_noise=True))
    assert not torch.equal(generator.train()(z), generator(z))


def test_accumulation_leaves_the_discriminator_a_group_to_compare():
    method, sizes = StyleGAN2(SPEC, **SMALL_NETWORKS, accumulate=8), set()
    method.discriminator.register_forward_hook(lambda _, __, logits: sizes.add(len(logits)))
    plain_trainer(max_steps=1).fit(method, iter([2 * torch.rand(8, *SPEC.shape) - 1]))
    assert sizes == {4}


def test_r3gan_closed_forms_for_a_linear_discriminator():
    method, slope = R3GAN(SPEC, gamma=0.3, penalty_every=2), torch.full([64], 1 / 32)
    fake = torch.zeros(5, *SPEC.shape, requires_grad=True)
    game = game_of(method, LinearCritic(slope, offset=7), torch.ones(5, *SPEC.shape), fake)
    assert method.discriminator_loss(game).item() == pytest.approx(math.log1p(math.exp(-2)))
    assert method.generator_loss(game).item() == pytest.approx(math.log1p(math.exp(2)))
    assert method.penalty(game).item() == pytest.approx(2 * 0.3 / 2 * (1 / 16 + 1 / 16))
    method.clock.setbacks = 1
    assert method.penalty(game).item() == pytest.approx(4 * 0.3 / 2 * (1 / 16 + 1 / 16))


def test_r3gan_follows_its_cosine_schedules(bars):
    data = zoo.data.PictureData(bars, batch_size=10)
    method = R3GAN(data.spec, **SMALL_NETWORKS, gamma=0.05)
    trainer = plain_trainer(max_steps=3, callbacks=[Budget(kimg=0.06)])
    trainer.fit(method, data)
    assert method.gamma.item() == pytest.approx(0.005 + 0.75 * 0.045)
    assert trainer.optimizers[1].param_groups[0]["betas"] == pytest.approx((0, 0.99 - 0.75 * 0.09))


def test_an_alpha_channel_is_scored_like_its_saved_pictures(bars, tmp_path, tiny_backbone):
    write_generator(StyleGAN2Generator(zoo.Spec(channels=4, height=16, width=16), width=4), tmp_path / "model")
    for out in ("grid.jpg", "saved/"):
        assert main(["sample", str(tmp_path / "model"), "-n", "20", "--out", f"{tmp_path}/{out}"]) == 0
    drawn, saved = (zoo.evaluate(tmp_path / name, bars, n=20, metrics="fid")["fid"] for name in ("model", "saved"))
    assert drawn == pytest.approx(saved, rel=1e-3)


def test_a_layout_is_set_in_a_file_and_entry_by_entry(bars, tmp_path, refused):
    (tmp_path / "r.yaml").write_text("method: r3gan\nlayout:\n  blocks: [2, 1]\n  expansion: 3\n")
    command = ["train", tmp_path / "r.yaml", "--data", bars, "--kimg", 0.008, *TINY_OPTIONS, "--out", tmp_path / "run"]
    assert "layout.blocs" in refused(*command, "--layout.blocs", 2)
    assert "must be odd" in refused(*command, "--layout.kernel", 2)
    assert main([*map(str, command), "--layout.expansion", "1", "--layout.group-sizes", "2"]) == 0
    layout = read_yaml(tmp_path / "run/recipe.yaml")["layout"]
    assert (layout["blocks"], layout["expansion"], layout["group_sizes"]) == (["2", "1"], "1", ["2"])


def test_a_run_from_before_an_entry_of_its_layout_is_still_the_same_run(bars, tmp_path):
    release = zoo.train("r3gan", bars, out=tmp_path, kimg=0.008, **TINY)
    marker = json.loads((tmp_path / "zoo-run.json").read_text())
    del marker["fields"]["layout"]["patch"], marker["fields"]["d_layout"]["patch"]
    (tmp_path / "zoo-run.json").write_text(json.dumps(marker))
    assert zoo.train("r3gan", bars, out=tmp_path, kimg=0.008, **TINY) == release
    with pytest.raises(zoo.ZooError, match="layout was"):
        zoo.train("r3gan", bars, out=tmp_path, kimg=0.008, layout={"patch": 2}, **TINY)


@pytest.mark.parametrize("kind", [R3GAN, StyleGAN2])
@given(st.integers(8, 40), st.integers(8, 40), st.integers(1, 4), st.integers(1, 4))
def test_in_squares_it_draws_and_reads_every_pixel_of_any_size(kind, height, width, channels, patch):
    torch.manual_seed(0)
    spec = zoo.Spec(channels=channels, height=height, width=width)
    method = kind(spec, **SMALL_NETWORKS, layout={"patch": patch, "bounded": True}, d_layout={"patch": patch})
    for weight in method.generator.to_picture.parameters():
        weight.detach().mul_(100)
    pictures = method.generator(torch.randn(2, method.generator.z_dim))
    assert (pictures.shape[1:], pictures.abs().max().item()) == (spec.shape, pytest.approx(1, abs=1e-3))
    assert torch.autograd.grad(method.discriminator(pictures).sum(), pictures)[0].all()
    assert method.input_blocks()


def test_a_coarser_level_reads_the_squares_of_the_halved_picture():
    discriminator = StyleGAN2(COLOUR, **SMALL_NETWORKS, d_layout={"patch": 2, "paths": "skip"}).discriminator
    pictures, seen = torch.randn(2, *COLOUR.shape), []
    discriminator.from_picture["1"].register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    discriminator(pictures)
    torch.testing.assert_close(seen, [torch.pixel_unshuffle(resampling.halved(pictures), 2)])


def test_a_stylegan2_in_squares_grows_with_what_it_draws(bars, tmp_path, capsys):
    layouts = {"layout": {"patch": 2}, "d_layout": {"patch": 2, "paths": "skip"}}
    small = zoo.train("stylegan2", bars, out=tmp_path / "a", size=16, kimg=0.008, **layouts, **TINY)
    large = zoo.finetune(small, bars, out=tmp_path / "b", size=32, kimg=0.008, recipe="plain")
    new = re.search(r"New: (.*)\.", capsys.readouterr().err)[1].split(", ")
    assert {re.search(r"\d", layer)[0] for layer in new} == {"2"}  # only the new level
    assert zoo.load(large).sample(2).shape[2:] == (32, 32)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_full_size_stylegan2_samples_within_2_gb(tmp_path):
    widths = [512] * 5 + [256, 128, 64, 32]
    spec = zoo.Spec(channels=3, height=1024, width=1024)
    write_generator(StyleGAN2Generator(spec, z_dim=512, mapping_layers=8, widths=widths), tmp_path / "model")
    # `getrusage` would report the peak of this process, which a child inherits.
    code = "import sys, zoo.cli; zoo.cli.main(sys.argv[1:]); print(open('/proc/self/status').read())"
    out, _ = finish(start(sys.executable, "-c", code, "sample", tmp_path / "model", "-n", 4, "--out", tmp_path / "x"))
    assert np.asarray(Image.open(tmp_path / "x/000003.png")).shape == (1024, 1024, 3)
    assert int(re.search(r"VmHWM:\s*(\d+) kB", out)[1]) * 1024 < 2e9
