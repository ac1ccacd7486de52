import json
import os
import pickle

import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.torch import load_file, save_file
from support import TINY, assert_same_tensors

import zoo
from zoo.models import card
from zoo.models.loading import write_generator


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def test_a_model_comes_back_whole_and_in_eval_mode(model, tmp_path):
    state = torch.get_rng_state()
    generator = zoo.load(model)
    assert torch.equal(state, torch.get_rng_state())
    assert not any(module.training for module in generator.modules())
    assert_same_tensors(generator.state_dict(), load_file(model / "model.safetensors"))
    write_generator(generator, tmp_path / "again")
    assert torch.equal(zoo.load(tmp_path / "again").sample(3), generator.sample(3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("to_grid.bias"), "lacks the tensor to_grid.bias"),
        (lambda tensors: tensors.update(stray=torch.ones(1)), "holds the tensor stray"),
        (lambda tensors: tensors.update({"to_grid.bias": torch.ones(1)}), r"to_grid.bias has the shape \(1,\)"),
        (lambda tensors: tensors["to_grid.bias"].fill_(float("nan")), "to_grid.bias holds NaN"),
    ],
)
def test_a_wrong_tensor_is_named(model, change, message):
    tensors = {name: tensor.clone() for name, tensor in load_file(model / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, model / "model.safetensors")
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(model)


@pytest.mark.parametrize("kept", [0, 4, 200, -1])
@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_truncated_file_is_named(model, tmp_path, refused, name, kept):
    (model / name).write_bytes((model / name).read_bytes().strip()[:kept])
    assert name in refused("sample", model, "--out", tmp_path / "grid.png")
    assert not (tmp_path / "grid.png").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config.update(format_version=2, novelty=1), "upgrade"),
        (lambda config: config.pop("format_version"), "did not write it"),
        (lambda config: config.update(architecture="os.system"), "Unknown architecture"),
        (lambda config: config.update(_instantiator="os.system"), "_instantiator"),
        (lambda config: config["arguments"].update(_target_="os.system"), "_target_"),
        (lambda config: config["arguments"].update(width=10**9), "width"),
        (lambda config: config["pictures"].update(height=10**6), "height"),
        (lambda config: config["arguments"].update(width=512, z_dim=1024), "the config asks for"),
    ],
)
def test_a_config_supplies_no_code_and_no_giant(model, change, message):
    edit_config(model, change)
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(model)


def test_a_pickle_under_any_name_is_not_run(model, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (model / "model.safetensors").write_bytes(pickle.dumps(Payload()))
    for name in (model, model / "model.safetensors"):
        with pytest.raises(zoo.ZooError):
            zoo.load(name)
    assert not (tmp_path / "ran").exists()


def test_a_config_saved_on_windows_loads(model):
    expected = zoo.load(model).sample(1)
    (model / "config.json").write_text((model / "config.json").read_text(), "utf-8-sig", newline="\r\n")
    assert torch.equal(zoo.load(model).sample(1), expected)


def test_scores_reach_the_cards_metadata_and_text():
    folder = zoo.storage.bundled("model_cards") / "cgan.fashion"
    fid = json.loads((folder / "metrics.json").read_text())["scores"][0]["values"]["fid"]
    parsed = ModelCard.load(folder / "README.md")
    assert [result.metric_value for result in parsed.data.eval_results if result.metric_type == "fid"] == [fid]
    assert f"| {fid:.4g} |" in parsed.text
    assert (parsed.data.license, parsed.data.datasets) == ("apache-2.0", ["zalando-datasets/fashion_mnist"])


def test_class_names_stay_text_on_the_card(model):
    names = ["<script>alert(1)</script>", "a | b\n# c", "![x](https://example.com/x) `y`"]
    edit_config(model, lambda config: config["pictures"].update(classes=names))
    card.write_card(model)
    (row,) = [line for line in (model / "README.md").read_text().splitlines() if line.startswith("| Classes")]
    assert row.count("|") == 3
    assert [markup for markup in ("<", "[", "`", "://") if markup in row] == []


def test_a_recipes_title_and_credit_reach_the_card_as_text_but_not_a_finetuned_models(bars, tmp_path):
    words = {"data_title": "bars: <b>", "data_credit": "[Makers](x), CC-BY 4.0", "data_limits": "- by day"}
    named = zoo.train("nsgan", bars, out=tmp_path / "named", kimg=0.01, **TINY, **words)
    text = (named / "README.md").read_text()
    assert "\nAbout its data: - by day\n" in text
    assert "# nsgan on bars: &#60;b&#62;" in text
    assert "| Data credit | &#91;Makers&#93;(x), CC-BY 4.0 |" in text
    tuned = zoo.finetune(named, bars, out=tmp_path / "tuned", kimg=0.01)
    assert not any("Makers" in (tuned / name).read_text() for name in ("README.md", "recipe.yaml", "metrics.json"))


def test_saving_a_score_updates_a_generated_card_and_keeps_an_edited_one(model, bars, tiny_backbone):
    fid = zoo.evaluate(model, bars, n=20, metrics="fid", save=True)["fid"]
    edited = (model / "README.md").read_text() + "\nMy own words.\n"
    assert f"{fid:.4g}" in edited
    (model / "README.md").write_text(edited)
    zoo.evaluate(model, bars, n=20, metrics="kid", save=True)
    assert (model / "README.md").read_text() == edited
    (score,) = json.loads((model / "metrics.json").read_text())["scores"]
    assert list(score["values"]) == ["fid", "kid"]


def test_half_weights_take_half_the_room_and_draw_nearly_the_same(finished_run, bars, tmp_path):
    full = finished_run / "release"
    half = zoo.train("cgan", bars, out=tmp_path / "half", kimg=0.16, half_weights=True, **TINY)
    assert (half / "model.safetensors").stat().st_size < 0.6 * (full / "model.safetensors").stat().st_size
    assert 0 < (zoo.load(half).sample(8) - zoo.load(full).sample(8)).abs().max() < 0.01
    assert zoo.load(zoo.finetune(half, bars, out=tmp_path / "tuned", kimg=0.008)).sample(1).isfinite().all()
