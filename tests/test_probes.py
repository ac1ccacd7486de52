"""Figures for what models do beyond drawing, checked on models whose answers are known."""

import json

import numpy as np
import pytest
import torch
from support import TINY, bar_pictures, write_npz

import zoo
from zoo.cli import main
from zoo.evaluation.classifiers import nearest_labels
from zoo.networks.conv import ConvGenerator
from zoo.networks.pyramid import PyramidGenerator
from zoo.networks.reading import CodedGenerator, EncodingGenerator

BANDS = torch.from_numpy(bar_pictures(3, seed=2)[0]).permute(0, 3, 1, 2) / 127.5 - 1


@pytest.fixture
def figures(bars, tmp_path):
    """Probe a barely trained model on held-out bars."""

    def run(method):
        model = zoo.train(method, bars, out=tmp_path / method, kimg=0.008, **TINY)
        held_out = write_npz(tmp_path / "held-out.npz", 60, seed=1)
        return {figure["name"]: figure["value"] for figure in zoo.probe(model, held_out, bars)}

    return run


def band_of(pictures):
    return pictures[:, 0, :15].reshape(len(pictures), 3, -1).mean(2).argmax(1)


def test_agreement_counts_samples_in_the_asked_class(figures, monkeypatch):
    monkeypatch.setattr(ConvGenerator, "forward", lambda self, z, labels: BANDS[labels.clamp(max=1)])
    assert figures("cgan") == pytest.approx({"class-agreement": 2 / 3, "class-agreement-real": 1}, abs=1e-3)


@pytest.mark.parametrize(("categories", "error"), [([7, 2, 4], 0), ([7, 7, 4], 1 / 3)])
def test_categories_are_named_by_their_commonest_class(figures, monkeypatch, categories, error):
    monkeypatch.setattr(CodedGenerator, "classify", lambda self, x: torch.eye(10)[categories][band_of(x)])
    assert figures("infogan") == pytest.approx({"classification-error": error})


def test_an_encoder_is_measured_beside_an_untrained_one(figures, monkeypatch):
    monkeypatch.setattr(EncodingGenerator, "reconstruct", lambda self, x: x + 0.25 - (x > 0) / 2)
    measured = figures("bigan")
    assert measured["1nn-accuracy"] == measured["1nn-accuracy-untrained"] == 1
    assert measured["reconstruction-error"] == pytest.approx(0.25)
    assert measured["reconstruction-error-other"] > 0.9


def test_nearest_labels_equal_a_plain_search():
    random = torch.Generator().manual_seed(0)
    queries, known = (torch.randn(count, 5, generator=random, dtype=torch.float64) + 2 for count in (300, 40))
    assert torch.equal(nearest_labels(queries, known, torch.arange(40)), torch.cdist(queries, known).argmin(1))


def test_detail_is_relative_to_real_pictures(figures, monkeypatch):
    monkeypatch.setattr(PyramidGenerator, "sample", lambda self, n, **_: BANDS.repeat(n, 1, 1, 1)[:n] / 2)
    assert figures("lapgan") == pytest.approx({"detail-8x8": 0.5, "detail-16x16": 0.5}, abs=0.02)


def test_saved_figures_and_the_illustration_are_on_the_card(bars, tmp_path, capsys):
    model = zoo.train("infogan", f"{bars}[:60]", out=tmp_path, kimg=0.008, **TINY)
    assert main(["probe", str(tmp_path), "--data", f"{bars}[60:]", "--fit", f"{bars}[:60]", "--save", "--json"]) == 0
    (figure,) = json.loads(capsys.readouterr().out)
    card = (model / "README.md").read_text()
    assert f"| classification-error | {figure['value']:.4g} | share of 30 private pictures" in card
    assert "(illustration.png)" in card
    assert (model / "illustration.png").exists()
    assert "bars" not in card


def test_mistakes(model, bars, tmp_path, refused):
    assert "Add --fit" in refused("probe", model, "--data", bars)
    assert "Hold some out" in refused("probe", model, "--data", bars, "--fit", bars)
    assert "no classes, encoder or levels" in refused("probe", "nsgan.fashion", "--data", bars)
    plain = write_npz(tmp_path / "plain.npz", 9, labelled=False)
    assert "needs classes" in refused("probe", model, "--data", plain, "--fit", bars)
    np.savez(tmp_path / "other.npz", images=bar_pictures(2)[0], labels=["cat", "dog"])
    assert "'cat' is not among" in refused("probe", model, "--data", tmp_path / "other.npz", "--fit", bars)


def test_a_model_whose_classes_are_mere_numbers_takes_named_ones_in_order(model, bars, tmp_path):
    images, labels = bar_pictures(30, seed=1)
    np.savez(tmp_path / "named.npz", images=images, labels=np.array(list("abc"))[labels])
    assert zoo.probe(model, tmp_path / "named.npz", bars)[1]["value"] == 1
