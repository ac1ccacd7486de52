"""Recovery from NaN and collapse, and the choice of the best snapshot."""

import math

import pytest
import torch
from support import TINY, assert_same_tensors, released_tensors, terminate

import zoo
from zoo.training import checkpoints, guard

pytestmark = pytest.mark.usefixtures("brief_copy_check")

RUN = {"kimg": 0.32, "checks": 4, **TINY}  # a check every 10 steps


def saved(run):
    return torch.load(run / "last.ckpt", weights_only=True)


def poison(method):
    method.discriminator.judge.weight.data.fill_(math.nan)


def collapse(method):
    for generator in (method.generator, method.average):
        for weight in generator.parameters():
            weight.data.zero_()


@pytest.mark.parametrize(("harm", "cause"), [(poison, "NaN"), (collapse, "collapsed")])
def test_it_goes_back_to_the_last_good_state_with_safer_settings(harm, cause, bars, tmp_path, at_step, capsys):
    seen = {}
    at_step(20, lambda method: seen.update(good=method.generator.to_grid.weight.clone()))
    at_step(25, harm)
    at_step(31, lambda method: seen.update(after=method.generator.to_grid.weight.clone(), phases=method.phases))
    generator = zoo.load(zoo.train("auto", bars, out=tmp_path, decay_share=0, warmup_steps=0, lr=1e-3, **RUN))
    report = capsys.readouterr().err
    assert cause in report
    assert "Going back to 0.2 kimg" in report
    assert 0 < (seen["after"] - seen["good"]).abs().max() < 3e-3
    assert seen["phases"][0].optimiser.param_groups[0]["lr"] == 5e-4
    assert generator.sample(16).std(0).mean() > 0.05
    assert saved(tmp_path)["zoo"]["clock"]["pictures"] == 320


def test_a_run_that_went_back_resumes_bit_for_bit(bars, tmp_path, at_step):
    at_step(15, poison)
    zoo.train("auto", bars, out=tmp_path / "whole", **RUN)
    at_step(12, terminate)
    at_step(15, poison)
    at_step(27, terminate)
    for _ in range(2):
        with pytest.raises(checkpoints.Stopped):
            zoo.train("auto", bars, out=tmp_path / "parts", **RUN)
    zoo.train("auto", bars, out=tmp_path / "parts", **RUN)
    assert saved(tmp_path / "parts")["zoo"]["clock"]["setbacks"] == 1
    assert_same_tensors(released_tensors(tmp_path / "whole"), released_tensors(tmp_path / "parts"))


def test_it_does_not_go_back_for_ever(bars, tmp_path, capsys):
    with pytest.raises(zoo.ZooError, match="diverged"):
        zoo.train("auto", bars, out=tmp_path, lr=1e30, **RUN | {"checks": 8})
    assert capsys.readouterr().err.count("Going back") == guard.MOST_SETBACKS


@pytest.mark.parametrize(("scores", "kept"), [([9, 5, 6, 7], 20), ([9, 5, 6, 5.1], 40), ([9, 5, 6, 11], 20)])
def test_the_best_snapshot_is_released(scores, kept, bars, tmp_path, at_step, monkeypatch):
    seen, scores = [], iter(scores)
    monkeypatch.setattr(guard.Guard, "_score", lambda *_: next(scores))
    at_step(kept, lambda method: seen.append(method.averaged().sample(4)))
    assert torch.equal(zoo.load(zoo.train("auto", bars, out=tmp_path, **RUN)).sample(4), seen[0])


def test_it_never_ends_on_the_first_weights(bars, tmp_path, at_step, monkeypatch, capsys):
    monkeypatch.setattr(guard, "STEPS_TO_FIND_VARIETY", 0)
    at_step(40, collapse)
    zoo.train("auto", bars, out=tmp_path / "collapsed", **RUN | {"checks": 1})
    assert "going back would not help" in capsys.readouterr().err
    at_step(40, poison)
    with pytest.raises(zoo.ZooError, match="diverged"):
        zoo.train("auto", bars, out=tmp_path / "diverged", **RUN | {"checks": 1})


def test_checks_that_find_nothing_change_nothing(bars, finished_run, tmp_path):
    zoo.train("cgan", bars, out=tmp_path, kimg=0.16, checks=3, **TINY)
    assert_same_tensors(released_tensors(tmp_path), released_tensors(finished_run))
