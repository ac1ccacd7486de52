import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.networks.conv import ConvDiscriminator, ConvGenerator
from zoo.networks.noise import Noise
from zoo.pictures.tensors import to_floats, to_pixels

CLASSES = ("t-shirt", "ankle boot", "1")
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def generator():
    torch.manual_seed(0)
    return ConvGenerator(zoo.Spec(channels=3, height=12, width=16, classes=CLASSES), width=4, z_dim=6)


@given(seed=st.integers(0, 2**64 - 1), start=st.integers(0, 140), n=st.integers(1, 70))
def test_a_picture_depends_on_its_seed_and_index_alone(generator, seed, start, n):
    assert torch.equal(torch.cat(list(generator.stream(n, seed, start=start))), generator.sample(210, seed)[start:][:n])


def test_noise_is_standard_normal_and_unrelated_between_seeds_pictures_and_calls():
    noise = Noise(0, 0, 2000, CPU)
    first, second, other_seed = noise.normal(7), noise.normal(7), Noise(1, 0, 2000, CPU).normal(7)
    columns = torch.cat([first, second, other_seed, first.roll(1, 0), other_seed.roll(1, 0)], 1)
    assert (columns.T.cov() - torch.eye(35)).abs().max() < 0.12
    assert columns.mean(0).abs().max() < 0.08


def test_sampling_changes_neither_the_model_nor_the_global_random_state(generator):
    state, statistics = torch.get_rng_state(), generator.body.mix[1].running_mean.clone()
    pictures = generator.sample(3)
    assert (pictures.shape, pictures.dtype, pictures.requires_grad) == ((3, 3, 12, 16), torch.float32, False)
    assert torch.equal(state, torch.get_rng_state())
    assert generator.training
    assert torch.equal(statistics, generator.body.mix[1].running_mean)


@pytest.mark.parametrize("label", ["ankle boot", "Ankle_Boot", np.int64(1), torch.tensor(1), [1, "ankle-boot"]])
def test_labels_as_people_give_them(generator, label):
    assert torch.equal(generator.sample(2, labels=label), generator.sample(2, labels=1))
    assert not torch.equal(generator.sample(2, labels=label), generator.sample(2, labels=0))


def test_text_is_a_class_name_before_it_is_an_index(generator):
    assert torch.equal(generator.sample(1, labels="1"), generator.sample(1, labels=2))
    assert torch.equal(generator.sample(1, labels="0"), generator.sample(1, labels=0))


def test_one_label_per_picture_across_blocks(generator):
    mixed = generator.sample(100, labels=np.arange(100) % 3)
    for label in range(3):
        assert torch.equal(mixed[label::3], generator.sample(100, labels=label)[label::3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "tshurt"}, "Did you mean 't-shirt'"),
        ({"labels": 3}, "index from 0 to 2"),
        ({"labels": -1}, "index from 0 to 2"),
        ({"labels": "-1"}, "index from 0 to 2"),
        ({"labels": 0.5}, "Unknown label"),
        ({"labels": [0, 1]}, "2 labels for 16 pictures"),
        ({"n": 0}, "at least 1"),
        ({"seed": -1}, "seed is a whole number"),
        ({"truncation": float("nan")}, "finite"),
    ],
)
def test_bad_requests_name_their_cause(generator, options, message):
    with pytest.raises(zoo.ZooError, match=message):
        generator.sample(**options)


def test_unasked_classes_come_as_often_as_in_training():
    spec = zoo.Spec(channels=1, height=8, width=8, classes=CLASSES, class_counts=(9, 0, 1))
    shares = ConvGenerator(spec).random_labels(Noise(0, 0, 5000, CPU)).bincount() / 5000
    assert shares.tolist() == pytest.approx([0.9, 0, 0.1], abs=0.015)


def test_no_variety_is_left_at_truncation_zero(generator):
    pictures = generator.sample(4, labels=0, truncation=0)
    torch.testing.assert_close(pictures, pictures[:1].expand_as(pictures))


def test_a_loaded_generator_is_a_differentiable_module(model):
    generator = zoo.load(model)
    z = torch.randn(2, generator.z_dim, requires_grad=True)
    generator(z, torch.tensor([0, 2])).sum().backward()
    assert z.grad.abs().min() > 0
    with pytest.raises(zoo.ZooError, match="conditional"):
        generator(z)


@given(height=st.integers(8, 130), width=st.integers(8, 130), channels=st.sampled_from([1, 3]))
def test_networks_fit_any_size(height, width, channels):
    spec = zoo.Spec(channels=channels, height=height, width=width)
    pictures = ConvGenerator(spec, width=2, z_dim=2)(torch.randn(2, 2))
    assert pictures.shape == (2, channels, height, width)
    assert ConvDiscriminator(spec, 2)(pictures).shape == (2,)


@pytest.mark.parametrize(("height", "width"), [(8, 8), (200, 8), (8, 200), (100, 9)])
def test_bf16_gradients_are_right_for_narrow_pictures(height, width):
    torch.manual_seed(0)
    network = ConvDiscriminator(zoo.Spec(channels=3, height=height, width=width), 16)
    pictures, gradients = torch.randn(8, 3, height, width), []
    for low_precision in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=low_precision):
            logits = network(pictures)
        gradients.append(torch.autograd.grad(logits.sum(), list(network.parameters())))
    assert all((low - exact).norm() < 0.3 * exact.norm() for exact, low in zip(*gradients, strict=True))


def test_every_pixel_value_survives_the_round_trip():
    levels = torch.arange(256, dtype=torch.uint8).view(1, 1, 16, 16)
    assert to_pixels(to_floats(levels)).ravel().tolist() == list(range(256))
