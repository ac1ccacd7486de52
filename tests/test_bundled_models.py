"""Every bundled model. Run this file as a script to score new ones and store their reference outputs."""

import json

import pytest
from support import ROOT
from torch import nn

import zoo
from zoo.models import card
from zoo.models.catalogue import bundled_models
from zoo.models.records import ANIMATION, ILLUSTRATION, RELEASE_FILES, read_metrics
from zoo.training.recipe import read_recipe, resolve

REFERENCES = ROOT / "tests/reference_outputs.json"
SCORE_TOLERANCE = 2e-3
every_model = pytest.mark.parametrize("name", bundled_models())


def outputs(name):
    """Mean brightness on a 3x3 grid, for the first pictures of a seed."""
    return nn.functional.adaptive_avg_pool2d(zoo.load(name).sample(4, seed=7).flatten(0, -4)[:16], 3).flatten().tolist()


def committed(name):
    """The value and the protocol of its quick score."""
    scores = read_metrics(bundled_models()[name]).scores
    (found,) = [(score.values[key], score.protocol) for score in scores for key in score.values if is_quick(key)]
    return found


def is_quick(key):
    return key.endswith("fd-resnet18")


def rescored(name):
    _, protocol = committed(name)
    result = zoo.evaluate(name, protocol.reference, protocol.samples, "fd-resnet18")
    assert result["protocol"] == protocol.model_dump()
    (key,) = filter(is_quick, result)
    return result[key]


def one_model_per_reference():
    by_reference = {committed(name)[1].reference: name for name in bundled_models()}
    return list(by_reference.values())


@every_model
def test_it_draws_the_pictures_that_gave_its_committed_score(name):
    stored = json.loads(REFERENCES.read_text())[name]
    assert outputs(name) == pytest.approx(stored["outputs"], abs=2e-4)
    assert committed(name)[0] == pytest.approx(stored["score"], rel=SCORE_TOLERANCE)


@every_model
def test_its_folder_is_whole_and_agrees_with_its_recipe(name, tmp_path):
    folder = bundled_models()[name]
    absent = set() if read_metrics(folder).illustration else {ILLUSTRATION}
    absent |= set() if zoo.load(name).spec.frames else {ANIMATION}
    assert {path.name for path in folder.iterdir()} == set(RELEASE_FILES) - absent
    assert resolve(read_recipe(folder / "recipe.yaml")) == resolve(read_recipe(name))
    assert not any("spaced" in str(score.protocol) for score in read_metrics(folder).scores)  # none could be repeated
    for record in ("config.json", "metrics.json"):
        (tmp_path / record).write_bytes((folder / record).read_bytes())
    card.write_card(tmp_path)
    assert (tmp_path / "README.md").read_text() == (folder / "README.md").read_text()


@every_model
def test_its_card_says_what_its_recall_means(name):
    folder = bundled_models()[name]
    (recall,) = [value for key, value in read_metrics(folder).scores[0].values.items() if key.endswith("recall")]
    assert f"{1 - recall:.0%} of real" in (folder / "README.md").read_text()


def test_all_weights_together_stay_under_56_mib():
    assert 0 < sum(path.stat().st_size for path in ROOT.glob("model_cards/*/*.safetensors")) < 56 << 20


@every_model
def test_the_readme_repeats_its_committed_fid(name):
    (row,) = [line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith(f"| [`{name}`]")]
    values = read_metrics(bundled_models()[name]).scores[0].values
    assert f"| {values.get('fid') or values['frame-fid']:.1f} |" in row


@pytest.mark.slow
@pytest.mark.parametrize("name", one_model_per_reference())
def test_the_evaluator_still_gives_a_committed_score(name, fetched):
    """Each takes minutes. The other models are held by their stored outputs and scores."""
    assert fetched(rescored, name) == pytest.approx(committed(name)[0], rel=SCORE_TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, folder in bundled_models().items() if read_metrics(folder).figures])
def test_its_shipped_weights_give_its_committed_figures(name, fetched):
    metrics = read_metrics(bundled_models()[name])
    held_out = metrics.scores[0].protocol.reference
    measured = {figure["name"]: figure["value"] for figure in fetched(zoo.probe, name, held_out, metrics.training.data)}
    for figure in metrics.figures:
        # A classifier that is trained anew differs a little between processors.
        assert measured[figure.name] == pytest.approx(figure.value, abs=0.015 if "agreement" in figure.name else 1e-3)


if __name__ == "__main__":
    stored = json.loads(REFERENCES.read_text()) if REFERENCES.exists() else {}
    for name in bundled_models().keys() - stored.keys():
        stored[name] = {"score": round(rescored(name), 5), "outputs": [round(value, 5) for value in outputs(name)]}
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(stored[name])}" for name in bundled_models())
    REFERENCES.write_text(f"{{\n{lines}\n}}\n")
