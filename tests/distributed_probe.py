"""Run by `test_processes` under torchrun: each rank saves what it computed."""

import contextlib
import math
import os
import sys
from pathlib import Path
from unittest import mock

import torch
from support import FRAMES, SMALL_NETWORKS, as_clips, bar_pictures, fitting, plain_trainer

import zoo
from zoo.evaluation.metrics import Scores
from zoo.methods import NSGAN
from zoo.training.callbacks import Scoring

RANK, PROCESSES = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
SPEC = zoo.Spec(channels=1, height=16, width=16, classes=("a", "b", "c"))


def tensors(count, seed=0):
    images, labels = bar_pictures(count, seed=seed)
    return torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(labels)


def one_step(kind, *callbacks, **settings):
    torch.manual_seed(0)
    spec = SPEC.model_copy(update={"frames": FRAMES if kind.learns_clips else None})
    method = kind(spec, **fitting(kind, SMALL_NETWORKS), **settings)
    images, labels = tensors(12)
    images = as_clips(images) if kind.learns_clips else images
    loader = torch.utils.data.DataLoader([(images[RANK::PROCESSES], labels[RANK::PROCESSES])], batch_size=None)
    options = {"devices": PROCESSES, "strategy": "ddp", "use_distributed_sampler": False, "callbacks": list(callbacks)}
    plain_trainer(max_steps=1, **options).fit(method, loader)
    return method


def gradients(name):
    """With noise that is a function of each picture, and no batch statistics."""

    class Fixed(zoo.methods.get(name)):
        def batch_type(self, method, real, labels):
            self.generator.eval()
            self.real = real.detach()
            return super().batch_type(method, real, labels)

        def on_train_start(self):
            def noise(count, *shape, **_):
                return self.real.flatten(1).repeat(1, 2)[:, : math.prod(shape)].clone().view(count, *shape)

            stack.enter_context(mock.patch("torch.randn", noise))

    settings = {"d_layout": {"deviation_channels": 0}} if name.startswith("style") else {}
    settings |= {"deviation": False} if name == "auto" else {}
    settings |= {"jitter": 0} if name == "infogan" else {}
    with mock.patch("torch.rand", lambda *shape, **_: torch.full(shape, 0.3)), contextlib.ExitStack() as stack:
        return [weight.grad for weight in one_step(Fixed, **settings).parameters() if weight.grad is not None]


def noise_and_callback_score():
    class Still(NSGAN):
        def generator_loss(self, game):
            self.first_z = game.z[0]
            self.generator.eval()
            return 0 * super().generator_loss(game)

    scoring = Scoring(bar_pictures(101)[0], n=103, metrics="fid,kid")
    return one_step(Still, scoring).first_z, scoring.latest.values


def metric_scores():
    padded, lopsided = Scores(backbone="resnet18"), Scores("fid", "resnet18")
    for real, count in ((True, 101), (False, 103)):
        images = tensors(count, seed=count)[0]
        indices = torch.tensor(list(torch.utils.data.DistributedSampler(range(count))))
        padded.update(images[indices], real, indices)
        if RANK == 0:
            lopsided.update(images, real)
    return [{name: value.item() for name, value in metric.compute().items()} for metric in (padded, lopsided)]


if __name__ == "__main__":
    noise, callback = noise_and_callback_score()
    result = {"noise": noise, "scores": [callback, *metric_scores()]}
    result["gradients"] = {name: gradients(name) for name in zoo.methods.names()}
    torch.save(result, Path(sys.argv[1]) / f"{PROCESSES}-{RANK}.pt")
