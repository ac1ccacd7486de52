"""Steps replayed from CUDA graphs, and on any machine, what a method must keep to for that."""

import numpy as np
import pytest
import torch
from support import SMALL_NETWORKS, bar_pictures, data_for, fitting, plain_trainer
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import zoo
from zoo.methods import NSGAN
from zoo.methods.replay import Replay
from zoo.training.callbacks import Budget

HOST_WORK = ("_local_scalar_dense", "lift_fresh", "nonzero", "linalg_inv")
EXTRAS = {
    "auto": {"blocks": 1, "conditional": True, "mirror": True}
    | {"feature_weight": 1, "feature_start": 0.3, "feature_labels": True},
    "consistency": {"steps_per_interval": 1},
    "distillation": {"halvings": 2, "teacher_share": 0.3},
    "sngan": {"augment": "diffaugment", "accumulate": 2},
    "stylegan2": {"mixing": 0.5, "path_weight": 2, "ada_target": -0.99},
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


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
    data = zoo.data.PictureData(data_for(kind.name, bars), batch_size=8)
    lazy = {field: 2 for field in kind.Settings.model_fields if field.endswith("_every")}
    torch.manual_seed(0)
    method = kind(data.spec, **fitting(kind, SMALL_NETWORKS), **lazy, **EXTRAS.get(kind.name, {}), lr=1e-4)
    method.replay = replay
    budget = Budget(kimg=steps * 0.008)
    plain_trainer(max_epochs=-1, callbacks=[budget], accelerator=accelerator, devices=1).fit(method, data)
    return method


def faults(kind, bars):
    traces = [steps for steps in trained(kind, bars, Tracer(), steps=10).replay.traces.values() if len(steps) > 2]
    assert traces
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


def test_vector_labels_never_wait_for_the_host(tmp_path):
    images, labels = bar_pictures(16)
    np.savez(tmp_path / "vectors.npz", images=images, labels=np.stack([labels / 4, labels - 0.5], 1))
    assert faults(zoo.methods.get("cgan"), tmp_path / "vectors.npz") == []


@needs_gpu
def test_batches_from_a_gpus_memory_are_the_same(bars):
    plain, resident = (zoo.data.PictureData(bars, batch_size=8).train_dataloader() for _ in range(2))
    resident.keep_on(torch.device("cuda", 0))
    batches = list(resident)
    assert all(tensor.is_cuda for batch in batches for tensor in batch)
    torch.testing.assert_close(batches, list(plain), check_device=False)


@needs_gpu
@pytest.mark.parametrize("name", zoo.methods.names())
def test_replayed_steps_equal_plain_ones(name, bars):
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        plain, replayed = (trained(zoo.methods.get(name), bars, replay, 16, "cuda") for replay in (None, Replay()))
    assert replayed.replay.recordings
    torch.testing.assert_close(replayed.losses, plain.losses, rtol=1e-2, atol=1e-4)
    matrices = [[weight for weight in method.parameters() if weight.ndim > 1] for method in (replayed, plain)]
    assert max((ours - theirs).abs().mean() for ours, theirs in zip(*matrices, strict=True)) < 2e-5
