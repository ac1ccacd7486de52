import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, assert_same_tensors, bar_pictures, put, released_tensors, terminate

import zoo
from zoo.cli import main
from zoo.methods.projected import FeatureDiscriminator
from zoo.networks.growing import GrowingDiscriminator, GrowingGenerator
from zoo.pictures.sources import Survey
from zoo.spec import Size
from zoo.training import checkpoints, choices, planning
from zoo.training.recipe import read_recipe, resolve

pytestmark = pytest.mark.usefixtures("brief_copy_check")

LAPTOP, GPU_DAY = 1200, 5e6


@pytest.mark.parametrize(
    ("sizes", "work", "chosen"),
    [
        ([(72, 72)], LAPTOP, (64, 64)),
        ([(96, 64)], LAPTOP, (96, 64)),
        ([(16, 16)], GPU_DAY, (16, 16)),
        ([(3000, 4000)] * 9 + [(4000, 3000)], LAPTOP, (64, 85)),
        ([(3000, 4000), (4000, 3000)], LAPTOP, (64, 64)),
        ([(3000, 4000), (4000, 3000)], GPU_DAY, (1024, 1024)),
        ([(4000, 2000)], GPU_DAY, (1024, 512)),
    ],
)
def test_the_size_follows_the_pictures_and_the_budget(sizes, work, chosen):
    assert planning.choose_size(Survey(99, [Size(*size) for size in sizes], is_array=False), work) == chosen


@given(
    sizes=st.lists(st.builds(Size, st.integers(1, 9000), st.integers(1, 9000)), min_size=1),
    pictures=st.integers(1, 10**7),
    work=st.floats(1e-3, 1e8),
    processes=st.integers(1, 8),
    flatness=st.floats(0, 1),
    on_gpu=st.booleans(),
)
def test_every_plan_is_a_valid_recipe_and_more_time_never_narrows_it(
    sizes, pictures, flatness, work, processes, on_gpu
):
    survey = Survey(pictures, sizes, is_array=False, flatness=flatness)
    size = planning.choose_size(survey, work)
    plans = [planning.choose_settings(survey, size, each, processes, on_gpu) for each in (work, 10 * work)]
    short, long = (resolve({"method": "auto", "data": "x"}, plan) for plan in plans)
    assert short.settings.width <= long.settings.width
    assert short.run.batch % processes == 0


@given(work=st.floats(1, 1e6), flatness=st.floats(0, 1), side=st.integers(8, 256))
def test_many_pictures_get_widths_that_convolutions_are_fast_on(work, flatness, side):
    size = Size(side, side)
    plan = planning.choose_settings(Survey(50_000, [size], True, flatness), size, work, 1, on_gpu=False)
    assert (plan["width"] % 16, plan["d_width"] % 16) == (0, 0)
    assert plan["feature_side"] >= 64 or (side <= 32 and work < LAPTOP)


@given(width=st.integers(8, 140), height=st.integers(8, 140), channels=st.integers(1, 4))
def test_the_networks_take_any_shape(width, height, channels):
    spec = zoo.Spec(channels=channels, height=height, width=width)
    pictures = GrowingGenerator(spec, width=2, z_dim=4)(torch.randn(2, 4))
    assert pictures.shape == (2, channels, height, width)
    assert GrowingDiscriminator(spec, 2, deviation=True)(pictures).shape == (2,)


def test_it_says_what_it_chose_and_writes_a_recipe_that_repeats_the_run(bars, tmp_path, capsys, monkeypatch):
    assert (
        main(["train", "auto", "--data", str(bars), "--kimg=0.05", "--conditional", f"--out={tmp_path}/a", "--lr=1e-3"])
        == 0
    )
    (line,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Chosen")]
    assert all(field in line for field in ("size 16x16", "width", "batch", "augment", "r1_gamma"))
    assert " lr " not in line
    assert zoo.load(tmp_path / "a").classes == ["0", "1", "2"]
    assert "ImageNet" in (tmp_path / "a/release/README.md").read_text()
    monkeypatch.setattr(planning, "WORK_PER_KIMG", 1e9)
    zoo.train(tmp_path / "a/recipe.yaml", out=tmp_path / "b")
    assert "Chosen" not in capsys.readouterr().err
    assert_same_tensors(released_tensors(tmp_path / "a"), released_tensors(tmp_path / "b"))


def test_drawings_learn_their_shapes_before_the_features_join(tmp_path, at_step):
    for index, image in enumerate(bar_pictures(12)[0]):
        put(tmp_path / f"pictures/{index}.png", (image[..., 0] > 100).astype("uint8") * 255)
    seen = []
    for step in (7, 8):
        at_step(step, lambda method: seen.append("generator features" in method.losses))
    zoo.train("auto", tmp_path / "pictures", out=tmp_path / "run", kimg=0.08, **TINY)
    assert seen == [False, True]


def test_a_run_keeps_its_choices_on_another_machine_but_refuses_other_options(bars, tmp_path, at_step, monkeypatch):
    at_step(2, terminate)
    with pytest.raises(checkpoints.Stopped):
        zoo.train("auto", bars, out=tmp_path, kimg=0.1, lr=1e-5)
    first = read_recipe(tmp_path / "recipe.yaml")
    monkeypatch.setattr(planning, "WORK_PER_KIMG", 1e9)
    with pytest.raises(zoo.ZooError, match="lr was 1e-05"):
        zoo.train("auto", bars, out=tmp_path, kimg=0.1)
    zoo.train("auto", bars, out=tmp_path, kimg=0.1, lr=1e-5)
    assert read_recipe(tmp_path / "recipe.yaml") == first


def test_without_a_network_it_trains_and_says_what_it_lacks(bars, tmp_path, monkeypatch, capsys):
    def offline():
        raise zoo.ZooError("Offline.")

    monkeypatch.setattr(choices, "resnet_weights", offline)
    monkeypatch.setattr("zoo.evaluation.pretrained.resnet_stages", offline)
    monkeypatch.setattr("zoo.training.guard.Backbone", lambda name: offline())
    folder = zoo.train("auto", bars, out=tmp_path / "a", kimg=0.02, **TINY)
    zoo.finetune(folder, bars, out=tmp_path / "b", kimg=0.02)
    assert capsys.readouterr().err.count("without ResNet-18") == 2
    assert not json.loads((folder / "metrics.json").read_text())["training"]["imagenet_features"]
    with pytest.raises(zoo.ZooError, match="Offline"):
        zoo.finetune(folder, bars, out=tmp_path / "c", recipe="projected", kimg=0.02)


def test_a_small_model_grows_and_starts_from_its_own_pictures_enlarged(tmp_path, capsys):
    for index, image in enumerate(bar_pictures(12, side=80)[0]):
        put(tmp_path / f"pictures/{index}.png", image[:66, :, 0])
        (tmp_path / f"pictures/{index}.CR2").touch()
    small = zoo.train("auto", tmp_path / "pictures", out=tmp_path / "a", size=32, kimg=0.2, **TINY)
    large = zoo.finetune(small, tmp_path / "pictures", out=tmp_path / "b", kimg=0.01, lr=1e-9, loosen=False)
    assert "generator.to_picture.3" in capsys.readouterr().err
    enlarged = torch.nn.functional.interpolate(zoo.load(small).sample(4).atanh(), 64, mode="bilinear").tanh()
    torch.testing.assert_close(zoo.load(large).sample(4), enlarged, atol=0.1, rtol=0)


def test_only_a_model_that_grows_on_photographs_is_loosened_and_its_layers_keep_their_direction(bars, tmp_path):
    source = zoo.train("auto", bars, out=tmp_path / "source", kimg=0.2, lr=0.05, **TINY)
    np.savez(flat := tmp_path / "flat.npz", images=bar_pictures(30)[0] // 128 * 255)
    tuned = [
        zoo.finetune(source, data, out=tmp_path / f"{data.stem}{side}", size=side, kimg=0.008, lr=1e-9)
        for data, side in ((bars, 16), (flat, 32), (bars, 32))
    ]
    old, *kept, loose = (zoo.load(model).doublings[0].up.weight for model in (source, *tuned))
    torch.testing.assert_close(kept, [old, old])
    torch.testing.assert_close(loose / loose.norm(), old / old.norm())
    new = GrowingGenerator(zoo.load(source).spec, width=4, z_dim=16).doublings[0].up.weight
    assert loose.norm().item() == pytest.approx(new.norm().item(), rel=0.05)
    assert loose.norm() < old.norm() / 1.5


def test_a_smooth_doubling_starts_without_a_checkerboard():
    spec, flat = zoo.Spec(channels=1, height=16, width=16), torch.ones(1, 24, 4, 4)
    rough, smooth = (GrowingGenerator(spec, width=4, smooth=each).doublings[0].up(flat) for each in (False, True))
    assert smooth[..., 1:-1, 1:-1].std((2, 3)).max() < 1e-5 < 0.01 < rough[..., 1:-1, 1:-1].std((2, 3)).min()


def test_residual_blocks_start_as_the_identity_and_then_learn(bars, tmp_path):
    spec, z = zoo.data.PictureData(bars).spec.unlabelled(), torch.randn(4, 16)
    shallow, deep = (GrowingGenerator(spec, width=4, z_dim=16, blocks=blocks) for blocks in (0, 2))
    assert deep.load_state_dict(shallow.state_dict(), strict=False).missing_keys
    torch.testing.assert_close(deep(z), shallow(z))
    source = zoo.train("auto", bars, out=tmp_path / "source", kimg=0.04, blocks=2, **TINY)
    tuned = zoo.load(zoo.finetune(source, bars, out=tmp_path / "tuned", kimg=0.01))
    assert [block.second.weight.any() for block in tuned.doublings[0].blocks] == [True, True]


def test_the_feature_discriminator_judges_a_picture_by_its_label(bars):
    heads = FeatureDiscriminator(zoo.data.PictureData(bars).spec, side=32, width=4, augments=False).eval()
    features = heads.features(torch.rand(1, 1, 16, 16).expand(3, -1, -1, -1))
    (logits,) = heads(torch.tensor([0, 0, 1]), features)
    torch.testing.assert_close(logits[0], logits[1])
    assert (logits[0] - logits[2]).abs().mean() > 1e-3


@pytest.mark.slow
def test_it_trains_at_1024_pixels(bars, tmp_path, fetched):
    folder = fetched(lambda: zoo.train("auto", f"{bars}[:4]", out=tmp_path, size="1024x768", kimg=0.004, batch=4))
    assert zoo.load(folder).sample(1).shape == (1, 1, 768, 1024)
