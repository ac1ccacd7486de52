import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support import TINY, bar_pictures, released_tensors, write_npz

import zoo
from zoo.validation import read_yaml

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
