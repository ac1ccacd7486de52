import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import TINY, read, shared_data

import zoo
from zoo.cli import main
from zoo.evaluation.neighbours import nearest, softened
from zoo.pictures.tensors import to_pixels


def scenes(count, width=32, height=32, seed=0):
    coarse = torch.randn(count, 3, 6, 6, generator=torch.Generator().manual_seed(seed))
    return to_pixels(torch.nn.functional.interpolate(coarse, (height, width), mode="bicubic").tanh())


def replayed(images, noise=0, shift=False, mirror=False):
    random, reach = np.random.default_rng(0), np.array(images.shape[1:3]) // 8
    moved = np.stack([np.roll(image, shift * random.integers(-reach, reach + 1), (0, 1)) for image in images])
    noisy = moved[:, :, :: -1 if mirror else 1] + random.normal(0, noise, images.shape)
    return noisy.clip(0, 255).astype(np.uint8)


DISGUISES = [{}, {"noise": 12}, {"shift": True}, {"mirror": True}, {"noise": 12, "shift": True, "mirror": True}]


@pytest.mark.parametrize("size", [(16, 16), (48, 32), (150, 100)])
def test_replays_are_caught_and_new_pictures_pass(size):
    training = scenes(60, *size)
    assert zoo.copies(scenes(40, *size, seed=1), training)["share"] == 0
    for disguise in DISGUISES:
        assert zoo.copies(replayed(training[:10], **disguise), training)["share"] == 1


def test_the_share_counts_copies():
    training = scenes(3000)
    samples = np.concatenate([replayed(training[-10:], noise=5), scenes(30, seed=1)])
    assert zoo.copies(samples, training) == {
        "share": 0.25,
        "samples": 40,
        "training_pictures": 3000,
        "memorising": True,
    }


@pytest.mark.parametrize(("pictures", "repeats"), [(20, 2), (5, 30), (1, 1)])
def test_duplicates_in_the_set_hide_no_copy(pictures, repeats):
    training = replayed(scenes(pictures).repeat(repeats, 0), noise=2)
    assert zoo.copies(replayed(training[[0, -1]], noise=20), training)["share"] == 1
    assert zoo.copies(scenes(20, seed=1), training)["share"] == 0


def test_a_burst_of_similar_pictures_hides_no_copy():
    first = scenes(30)
    training = np.concatenate([first, (0.96 * first).astype(np.uint8)])
    assert zoo.copies(replayed(first, noise=25), training)["share"] == 1


@given(width=st.integers(8, 40), height=st.integers(8, 40))
def test_the_distance_is_that_of_the_best_fitting_window(width, height):
    query, picture = scenes(2, width, height)[:, None]
    rows, columns, soft = -(-height // 8), -(-width // 8), softened(picture)
    middle = softened(query)[..., rows:-rows, columns:-columns]
    windows = soft.unfold(2, middle.shape[2], 1).unfold(3, middle.shape[3], 1)
    gaps = [(windows - each[:, :, None, None]).square().mean((1, 4, 5)).min() for each in (middle, middle.flip(-1))]
    assert nearest(query, picture)[0].item() == pytest.approx(min(gaps).sqrt().item(), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["daisies.zip", "twemoji.zip", "mnist:test", "fashion:test", "cifar10:train[:10000]"])
def test_on_real_pictures(name, fetched):
    images = (read(shared_data(name), size=64) if name.endswith(".zip") else fetched(read, name)).images
    held_out, training = np.split(np.random.default_rng(0).permutation(images), [128])
    assert not zoo.copies(held_out, training)["memorising"]
    for disguise in DISGUISES[1:]:
        assert zoo.copies(replayed(training[:64], **disguise), training)["share"] > 0.8


def test_a_model_that_has_learnt_its_pictures_is_not_made_public(finished_run, tmp_path, hub, refused):
    """Its training set is taken to be its own samples, so each of them is a copy."""
    np.savez(data := tmp_path / "own.npz", images=to_pixels(zoo.load("nsgan.fashion").sample(256)))
    folder = zoo.finetune("nsgan.fashion", data, out=tmp_path / "run", recipe="plain", kimg=0.008, lr=1e-9, batch=8)
    assert json.loads((folder / "metrics.json").read_text())["copies"]["share"] > 0.9
    assert "by heart" in (folder / "README.md").read_text()
    samples, originals = np.split(np.asarray(Image.open(tmp_path / "run/copies.png"), float), [30])
    assert np.abs(samples[:28] - originals).mean() < 5
    assert "near-copies of a training picture" in refused("push", tmp_path / "run", "ada/own", "--public")
    assert hub.repos == {}
    zoo.push(folder, "ada/own")
    assert hub.repos["ada/own"].private
    assert "the history of ada/own" in refused("push", finished_run, "ada/own", "--public")
    assert main(["push", str(folder), "ada/own", "--public", "--allow-copies"]) == 0
    assert not hub.repos["ada/own"].private
    assert "copies.png" not in hub.repos["ada/own"].commits[-1].files


def test_a_model_from_before_the_check_opens_and_can_be_given_one(model, bars, tmp_path):
    metrics = json.loads((model / "metrics.json").read_text())
    released = metrics.pop("copies")
    del metrics["training"]["imagenet_features"]
    (model / "metrics.json").write_text(json.dumps(metrics))
    zoo.finetune(model, bars, out=tmp_path / "run", kimg=0.008, **TINY)
    assert main(["copies", str(model), "--data", str(bars), "--save", "--out", str(tmp_path / "pairs.png")]) == 0
    assert json.loads((model / "metrics.json").read_text())["copies"] == released
    assert Image.open(tmp_path / "pairs.png").size == (16 * 18 - 2, 34)
