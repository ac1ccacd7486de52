"""Each quick way gives what the plain way gives."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.baselines import stylegan as plain
from zoo.networks.noise import Noise
from zoo.networks.styles import tiles
from zoo.networks.styles.stylegan2 import StyleGAN2Generator
from zoo.networks.styles.stylegan3 import StyleGAN3Generator
from zoo.pictures.arrays import stream_npz
from zoo.spec import Spec

CPU = torch.device("cpu")


def disturbed(generator):
    """Biases and noise strengths start at 0, which would hide their faults."""
    for weight in generator.requires_grad_(False).parameters():
        weight += torch.randn_like(weight) / 10
    return generator.eval()


def styles_of(generator, count):
    return generator.mapping(generator.latents(Noise(0, 0, count, CPU), 1))


@pytest.mark.parametrize(
    ("kind", "synthesis", "layout"),
    [
        (StyleGAN2Generator, plain.stylegan2, {}),
        (StyleGAN3Generator, plain.stylegan3, {}),
        (StyleGAN3Generator, plain.stylegan3, {"radial": True}),
    ],
)
def test_stylegans_give_the_pixels_of_their_plain_implementations(kind, synthesis, layout):
    generator = disturbed(kind(Spec(channels=3, height=32, width=32), width=8, clamp=2, **layout))
    styles = styles_of(generator, 3)
    torch.testing.assert_close(generator.synthesis(styles), synthesis(generator, styles), atol=1e-4, rtol=0)


@given(
    paths=st.sampled_from(["skip", "residual", "plain"]),
    size=st.sampled_from([(32, 32), (24, 40), (45, 17)]),
    values_per_tile=st.integers(500, 20_000),
    fresh_noise=st.booleans(),
)
def test_tiles_give_the_whole_picture(paths, size, values_per_tile, fresh_noise):
    generator = disturbed(StyleGAN2Generator(Spec(channels=3, height=size[0], width=size[1]), width=8, paths=paths))

    def drawn(limit):
        with pytest.MonkeyPatch.context() as patch, torch.no_grad():
            patch.setattr(tiles, "VALUES_PER_TILE", limit)
            return generator.synthesis(styles_of(generator, 3), Noise(1, 0, 3, CPU) if fresh_noise else None)

    torch.testing.assert_close(drawn(values_per_tile), drawn(1 << 30), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", [StyleGAN2Generator, StyleGAN3Generator])
def test_an_exported_stylegan_takes_any_batch(kind):
    generator = disturbed(kind(Spec(channels=3, height=16, width=16), width=8, z_dim=8))
    z = torch.randn(5, 8)
    exported = torch.export.export(generator, (z[:3],), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    torch.testing.assert_close(exported.module()(z), generator(z))


@given(counts=st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_a_streamed_array_is_the_whole_array(tmp_path_factory, counts):
    path = tmp_path_factory.mktemp("streamed") / "samples.npz"
    batches = [np.random.default_rng(n).integers(256, size=(n, 3, 4, 5), dtype=np.uint8).swapaxes(1, 3) for n in counts]
    stream_npz(path, batches, sum(counts))
    assert np.array_equal(np.load(path)["images"], np.concatenate(batches))
