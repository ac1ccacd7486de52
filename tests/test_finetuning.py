import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support import GANS, TINY, bar_pictures, data_for, released_tensors, terminate, write_npz

import zoo
from zoo.training.recipe import bundled_recipes, read_recipe, resolve
from zoo.validation import read_yaml

pytestmark = pytest.mark.usefixtures("brief_copy_check")

BARELY = {"kimg": 0.008, "lr": 1e-7}


def test_both_players_start_from_the_model(finished_run, tmp_path, capsys):
    zoo.finetune(finished_run, write_npz(tmp_path / "new.npz", 30, side=20), out=tmp_path / "run", **BARELY)
    assert "100.0% of the weights. New: nothing" in capsys.readouterr().err
    torch.testing.assert_close(released_tensors(tmp_path / "run"), released_tensors(finished_run), atol=1e-4, rtol=0)
    training = json.loads((tmp_path / "run/release/metrics.json").read_text())["training"]
    assert (training["finetuned"], training["source"], training["pictures_seen"]) == (True, None, 8)
    assert read_yaml(tmp_path / "run/release/recipe.yaml")["width"] == "4"


def test_other_channels_and_classes_renew_only_their_layers(finished_run, tmp_path, capsys):
    data = write_npz(tmp_path / "new.npz", 30, channels=3, labelled=False)
    generator = zoo.load(zoo.finetune(finished_run, data, out=tmp_path / "run", **BARELY))
    report = capsys.readouterr().err
    assert "generator.encode_label, generator.to_picture" in report
    assert "to_grid" not in report
    assert (generator.sample(2).shape, generator.classes) == ((2, 3, 16, 16), ["picture"])
    torch.testing.assert_close(generator.to_grid.weight, zoo.load(finished_run).to_grid.weight, atol=1e-4, rtol=0)


def test_a_bundled_model_moves_to_new_data(bars, tmp_path):
    def brightness(generator):
        return generator.sample(64)[:, :, :, :2].mean()  # clothes leave the margin black; the bands cross it

    folder = zoo.finetune("nsgan.fashion", bars, out=tmp_path, kimg=3, batch=16)
    assert brightness(zoo.load("nsgan.fashion")) < -0.8
    assert brightness(zoo.load(folder)) > -0.6
    assert "| Fine-tuned from | nsgan.fashion |" in (folder / "README.md").read_text()


@pytest.mark.parametrize("change", [["--width", 8], ["--d-width", 8], ["--method", "nsgan"]])
def test_the_architecture_comes_from_the_model(finished_run, bars, tmp_path, refused, change):
    assert "keeps the model's" in refused("finetune", finished_run, "--data", bars, "--out", tmp_path / "run", *change)
    assert not (tmp_path / "run").exists()


def test_it_never_quietly_starts_from_random_weights(model, bars, tmp_path, refused):
    command = ["finetune", model, "--data", bars, "--out", tmp_path / "run"]
    tensors = load_file(model / "finetune.safetensors")
    del tensors["discriminator.encode_label.weight"]
    save_file(tensors, model / "finetune.safetensors")
    assert "lacks the tensor discriminator.encode_label.weight" in refused(*command)
    (model / "finetune.safetensors").unlink()
    assert "no finetune.safetensors" in refused(*command)


def test_a_run_does_not_continue_from_another_source(finished_run, bars, tmp_path):
    first = zoo.finetune(finished_run, bars, out=tmp_path / "run", kimg=0.016)
    with pytest.raises(zoo.ZooError, match="the model that it starts from differs"):
        zoo.finetune(first, bars, out=tmp_path / "run", kimg=0.016)


def test_codes_keep_their_meaning_even_where_the_shapes_would_fit(bars, tmp_path):
    source = zoo.train("infogan", bars, out=tmp_path / "source", **BARELY, **TINY)
    with pytest.raises(zoo.ZooError, match="keeps the model's"):
        zoo.finetune(source, bars, out=tmp_path / "run", categories=9, continuous=3, **BARELY)


def test_other_label_vectors_renew_every_layer_that_reads_them(tmp_path):
    for name, scale in (("old", 1), ("new", 9)):
        np.savez(tmp_path / name, images=bar_pictures(30)[0], labels=scale * np.arange(60.0).reshape(30, 2))
    source = zoo.train("sngan", tmp_path / "old.npz", out=tmp_path / "a", conditional=True, **BARELY, **TINY)
    tuned = zoo.finetune(source, tmp_path / "new.npz", out=tmp_path / "b", seed=1, **BARELY)
    old, new = released_tensors(source.parent), released_tensors(tuned.parent)
    readers = [name for name in old if "encode_label" in name]
    assert len(readers) == 7
    assert [name for name in readers if torch.allclose(old[name], new[name], atol=1e-3)] == []


@pytest.mark.parametrize("name", GANS)
def test_every_gan_takes_a_frozen_trunk_and_pretrained_features(name, bars, tmp_path):
    bars = data_for(name, bars)

    def tuned(out, **fields):
        return released_tensors(zoo.finetune(source, bars, out=tmp_path / out, kimg=0.024, **fields).parent)

    source = zoo.train(name, bars, out=tmp_path / "source", kimg=0.016, **TINY)
    before, frozen = released_tensors(source.parent), tuned("frozen", recipe="frozen", freeze=1)
    projected = tuned("projected", recipe="frozen", freeze=1, feature_weight=1)
    matrices = [key for key, tensor in before.items() if tensor.ndim > 1 and "waves" not in key]
    rested = [key for key in matrices if torch.equal(before[key], frozen[key])]
    judging = [key for key in matrices if key.startswith(("discriminator.", "reader.trunk."))]
    assert set() < set(rested) & set(judging) < set(judging)
    assert projected.keys() == before.keys()
    assert any(not torch.equal(projected[key], frozen[key]) for key in matrices if key not in judging)


def test_new_layers_are_not_frozen(finished_run, tmp_path, refused, bars):
    data = write_npz(tmp_path / "new.npz", 30, channels=3)
    runs = [zoo.finetune(finished_run, data, out=tmp_path / str(k), freeze=1, kimg=k).parent for k in (0.008, 0.024)]
    short, long = map(released_tensors, runs)
    rested = [
        torch.equal(*(run[f"discriminator.encode.layers.down{k}.0.weight"] for run in (short, long))) for k in "123"
    ]
    assert rested == [False, True, False]
    assert "zoo finetune" in refused("train", "nsgan", "--data", bars, "--freeze", 1, "--out", tmp_path / "run")


@pytest.mark.parametrize("recipe", [None, *bundled_recipes("finetune")])
def test_a_recipe_replaces_the_default_one(recipe, finished_run, bars, tmp_path):
    folder = zoo.finetune(finished_run, bars, out=tmp_path, recipe=recipe, kimg=0.008)
    used = resolve(read_recipe(folder / "recipe.yaml"), {"data": "x"})
    assert used == resolve(used.values(), read_recipe(recipe or "projected", "finetune"))
    assert ("ImageNet" in (folder / "README.md").read_text()) == (recipe in (None, "projected", "loosened"))


def test_a_model_without_classes_can_gain_them(bars, tmp_path, capsys):
    source = zoo.train("auto", bars, out=tmp_path / "source", kimg=0.008, **TINY)
    tuned = zoo.finetune(source, bars, out=tmp_path / "run", recipe="plain", conditional=True, kimg=0.008)
    assert "New: discriminator.encode_label, generator.encode_label." in capsys.readouterr().err
    assert zoo.load(tuned).classes == ["0", "1", "2"]
    assert "ImageNet" in (tuned / "README.md").read_text()


def test_a_run_from_before_the_default_recipe_resumes_as_it_began(finished_run, bars, tmp_path, at_step):
    at_step(1, terminate)
    with pytest.raises(zoo.ZooError, match="Stopped"):
        zoo.finetune(finished_run, bars, out=tmp_path, recipe="plain", kimg=0.024)
    marker = json.loads((tmp_path / "zoo-run.json").read_text())
    del marker["choices"], marker["fields"]["feature_weight"], marker["fields"]["freeze"], marker["fields"]["cutout"]
    (tmp_path / "zoo-run.json").write_text(json.dumps(marker))
    with pytest.raises(zoo.ZooError, match="freeze was 0"):
        zoo.finetune(finished_run, bars, out=tmp_path, kimg=0.024, freeze=1)
    assert read_yaml(zoo.finetune(finished_run, bars, out=tmp_path, kimg=0.024) / "recipe.yaml")["augment"] == "none"
