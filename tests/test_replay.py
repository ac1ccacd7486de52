"""Steps replayed from CUDA graphs, and on any machine, what a method must keep to for that."""

import pytest
import torch
from support import SMALL_NETWORKS, plain_trainer
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import zoo
from zoo.methods import NSGAN
from zoo.methods.replay import Replay
from zoo.training.callbacks import Budget

HOST_WORK = ("_local_scalar_dense", "lift_fresh", "nonzero", "linalg_inv")
EXTRAS = {"stylegan2": {"mixing": 0.5, "path_weight": 2, "ada_target": -0.99}, "sngan": {"augment": "diffaugment"}}


class Trace(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "aten":
            self.calls.append(f"{function}{tree_map_only(torch.Tensor, lambda tensor: tensor.shape, (args, kwargs))}")
        return function(*args, **kwargs or {})


class Tracer:
    """Stands in for `Replay`, and notes the operations of each step of each kind."""

    def __init__(self):
        self.traces = {}

    def __call__(self, kind, turns, count, real, labels):
        played, trace = turns(real, labels), Trace()
        self.traces.setdefault(kind, []).append(trace.calls)
        for _ in range(count):
            with trace:
                turn = next(played)
            yield turn


def trained(kind, bars, replay, steps, accelerator="cpu"):
    torch.manual_seed(0)
    data = zoo.data.PictureData(bars, batch_size=8)
    lazy = {field: 2 for field in kind.Settings.model_fields if field.endswith("_every")}
    extras = EXTRAS.get(kind.name, {})
    method = kind(data.spec, **SMALL_NETWORKS, **lazy, **extras, lr=1e-4)
    method.replay = replay
    budget = Budget(kimg=steps * 0.008)
    plain_trainer(max_epochs=-1, callbacks=[budget], accelerator=accelerator, devices=1).fit(method, data)
    return method


def faults(kind, bars):
    traces = trained(kind, bars, Tracer(), steps=6).replay.traces.values()
    changed = [call for *_, before, last in traces for call, old in zip(last, before, strict=True) if call != old]
    return changed + [call for *_, last in traces for call in last if any(work in call for work in HOST_WORK)]


@pytest.mark.parametrize("name", zoo.methods.names())
def test_its_passes_repeat_exactly_and_never_wait_for_the_host(name, bars):
    assert faults(zoo.methods.get(name), bars) == []


def test_a_users_method_may_follow_the_clock_and_is_not_replayed(bars):
    class Scheduled(NSGAN):
        def generator_loss(self, game):
            return self.clock.progress * super().generator_loss(game)

    assert faults(Scheduled, bars)
    spec = zoo.data.PictureData(bars).spec
    assert (NSGAN(spec).replayable, Scheduled(spec).replayable) == (True, False)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", zoo.methods.names())
def test_replayed_steps_equal_plain_ones(name, bars):
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        plain, replayed = (trained(zoo.methods.get(name), bars, replay, 12, "cuda") for replay in (None, Replay()))
    assert replayed.replay.recordings.keys() == replayed.replay.seen.keys()
    torch.testing.assert_close(replayed.losses, plain.losses, rtol=1e-2, atol=1e-4)
    matrices = [[weight for weight in method.parameters() if weight.ndim > 1] for method in (replayed, plain)]
    assert max((ours - theirs).abs().mean() for ours, theirs in zip(*matrices, strict=True)) < 2e-5
