"""Budgets in the time of the reference machine, on a clock at which every step takes a second."""

import itertools
import time
import types

import pytest
from support import TINY, assert_same_tensors, plain_trainer, released_tensors, terminate

import zoo
from zoo.methods import clock
from zoo.models.records import read_metrics
from zoo.training import workload
from zoo.training.callbacks import ReferenceBudget


@pytest.fixture
def at_speeds(monkeypatch):
    """The workload runs, and reports these speeds, the last one for good."""
    monkeypatch.setattr(clock.Clock, "lap", lambda self: 1.0)
    measure = workload.Workload.speed

    def arrange(*speeds):
        reported = itertools.chain(speeds, itertools.repeat(speeds[-1]))
        monkeypatch.setattr(workload.Workload, "speed", lambda self: measure(self) and next(reported))

    monkeypatch.setattr(workload, "TIMED_STEPS", 1)
    return arrange


@pytest.mark.parametrize(("speeds", "seconds"), [([2], 15), ([0.5], 60), ([2, 0.5], 30)])
def test_a_slower_machine_trains_for_longer(speeds, seconds, at_speeds, bars, tmp_path):
    at_speeds(*speeds)
    folder = zoo.train("nsgan", bars, out=tmp_path, reference_minutes=0.5, **TINY)
    training = read_metrics(folder).training
    assert (training.seconds, training.speed) == (seconds, 30 / seconds)
    assert f"0.5 reference minutes, at {30 / seconds:.2f} times" in (folder / "README.md").read_text()


def test_neither_the_workload_nor_a_stop_changes_the_run(at_speeds, at_step, bars, tmp_path):
    at_speeds(2)
    zoo.train("nsgan", bars, out=tmp_path / "plain", minutes=0.25, **TINY)
    at_step(4, terminate)
    with pytest.raises(zoo.ZooError):
        zoo.train("nsgan", bars, out=tmp_path / "run", reference_minutes=0.5, **TINY)
    zoo.train("nsgan", bars, out=tmp_path / "run", reference_minutes=0.5, **TINY)
    assert_same_tensors(released_tensors(tmp_path / "plain"), released_tensors(tmp_path / "run"))


def test_the_workload_is_outside_the_budget(monkeypatch, bars, tmp_path):
    delays = []
    monkeypatch.setattr(clock, "time", types.SimpleNamespace(monotonic=lambda: time.monotonic() + sum(delays)))
    monkeypatch.setattr(workload.Workload, "speed", lambda self: delays.append(1e4) or 1e-9)
    monkeypatch.setattr(ReferenceBudget, "_spent", lambda self, now: now.steps * 20)
    folder = zoo.train("nsgan", bars, out=tmp_path, reference_minutes=1, **TINY)
    assert delays
    assert read_metrics(folder).training.seconds < 1e4


def test_the_speed_is_that_of_the_timed_steps(monkeypatch):
    steps = []
    monkeypatch.setattr(workload.Workload, "_step", lambda self: steps.append(None))
    monkeypatch.setattr(workload.time, "perf_counter", lambda: len(steps) / workload.REFERENCE_STEPS_PER_SECOND / 3)
    assert workload.Workload(bf16=False).speed() == pytest.approx(3)


def test_several_processes_are_refused():
    with pytest.raises(zoo.ZooError, match="one process"):
        ReferenceBudget(1).setup(plain_trainer(devices=2, strategy="ddp"), None, "fit")
