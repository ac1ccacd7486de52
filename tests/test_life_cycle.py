"""Every method in the registry, and one from outside it, from training to fine-tuning."""

import json
import math
import sys

import pytest
import torch
from support import (
    FRAMES,
    ROOT,
    TINY,
    TINY_OPTIONS,
    assert_same_tensors,
    data_for,
    finish,
    fitting,
    released_tensors,
    start,
    write_npz,
)

import zoo
from zoo.methods import NSGAN, register

SHAPES = {"gray": (1, 16, 16), "colour": (3, 36, 52)}
# State that a resumed run must carry on: here ADA's probability rises at every step.
EXTRAS = {("stylegan2", "colour"): {"mixing": 0.5, "path_weight": 2, "ada_target": -0.99, "ada_kimg": 0.3}}
EXTRAS |= {("stylegan3", "gray"): {"configuration": "R"}, ("r3gan", "gray"): {"augment": "DiffAugment"}}
CASES = [(name, kind) for name in zoo.methods.names() for kind in SHAPES]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("life"), []
    for name, kind in CASES:
        channels, height, width = SHAPES[kind]
        data = data_for(name, write_npz(folder / f"{kind}.npz", 30, channels=channels))
        case = {"recipe": name, "data": str(data), "size": (width, height), "out": str(folder / name / kind)}
        if "conditional" in zoo.methods.get(name).Settings.model_fields:
            case["conditional"] = kind == "colour"
        case |= EXTRAS.get((name, kind), {})
        cases.append(case | fitting(name, TINY) | {"kimg": 0.16, "devices": 2})
    finish(start(sys.executable, ROOT / "tests/life_cycle_worker.py", json.dumps(cases)), seconds=60 * len(cases))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), CASES)
def test_life_cycle(name, kind, runs, tmp_path, monkeypatch, tiny_backbone):
    monkeypatch.setenv("ZOO_HOME", str(tmp_path))  # the tiny backbone's features stay out of the real cache
    run, data = runs / name / kind / "resumed", data_for(name, runs / f"{kind}.npz")
    clips = zoo.methods.get(name).learns_clips
    assert_same_tensors(released_tensors(run), released_tensors(run.with_name("whole")))
    pictures = zoo.load(run).sample(5, seed=1)
    assert pictures.shape == (5, *[FRAMES] * clips, *SHAPES[kind])
    assert pictures.std(0).mean() > 0.01
    assert math.isfinite(zoo.evaluate(run, data, n=20, save=True)["frame-fid" if clips else "fid"])
    assert name in (run / "release/README.md").read_text()
    tuned = zoo.load(zoo.finetune(run, data, out=tmp_path / "tuned", kimg=0.024)).sample(5, seed=1)
    assert 0 < (tuned - pictures).abs().mean() < 0.2 * pictures.std(0).mean()


@pytest.mark.slow
def test_the_example_method_trains_on_two_processes_and_loads_without_its_file(bars, tmp_path, refused):
    example, options = [sys.executable, ROOT / "examples/lsgan.py"], ["--data", bars, "--kimg", 0.2, *TINY_OPTIONS]
    finish(start(*example, "train", ROOT / "examples/lsgan.yaml", *options, "--devices", 2, "--out", tmp_path / "run"))
    finish(start(*example, "finetune", tmp_path / "run", *options, "--target", 0.9, "--out", tmp_path / "tuned"))
    assert not torch.equal(zoo.load(tmp_path / "tuned").sample(2), zoo.load(tmp_path / "run").sample(2))
    assert "Mao et al." in (tmp_path / "tuned/release/README.md").read_text()
    assert "file that registers it" in refused("finetune", tmp_path / "run", *options, "--out", tmp_path / "plain")


@pytest.mark.parametrize("name", ["lsgan.py", "lsgan.yaml"])
def test_the_docs_show_the_example_as_it_is(name):
    assert (ROOT / "examples" / name).read_text() in (ROOT / "docs/adding-a-method.md").read_text()


@pytest.mark.parametrize(("fields", "message"), [({}, "its own `name`"), ({"name": "cgan"}, "already a method")])
def test_a_new_method_cannot_replace_one_of_the_zoos(fields, message):
    with pytest.raises(zoo.ZooError, match=message):
        register(type("Mine", (NSGAN,), fields))
