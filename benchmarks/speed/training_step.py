"""The textbook DCGAN's networks, batch and float32: in the zoo's training step, and in the textbook's loop."""

import tempfile
import time
from collections.abc import Iterator
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor, nn

from benchmarks.baselines import dcgan
from benchmarks.speed.timing import DEVICE, Row, seconds
from zoo.data import PictureData
from zoo.methods.nsgan import NSGAN
from zoo.networks.conv import lay_out_channels_last
from zoo.networks.generator import LatentGenerator
from zoo.spec import Spec
from zoo.training.callbacks import Budget, Replaying
from zoo.training.run import quiet_lightning

STEPS = 25 if DEVICE.type == "cpu" else 500  # in a round


class Drawing(LatentGenerator):
    architecture, z_dim = "dcgan", dcgan.Z_DIM

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.layers = dcgan.networks(spec.channels, spec.height)[0]
        lay_out_channels_last(self)

    def forward(self, z: Tensor, labels: None = None) -> Tensor:
        return self.layers(z)


class Judging(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.layers = dcgan.networks(spec.channels, spec.height)[1]
        lay_out_channels_last(self)

    def forward(self, pictures: Tensor, labels: None = None) -> Tensor:
        return self.layers(pictures)


class Textbook(NSGAN):
    replayable = True

    def build_generator(self) -> LatentGenerator:
        return Drawing(self.spec)

    def build_discriminator(self) -> nn.Module:
        return Judging(self.spec)


class Turns(Callback):
    """After each round of the Trainer's steps, the plain loop runs as many."""

    def __init__(self, pixels: Tensor) -> None:
        self.step = dcgan.loop(pixels)[1]
        self.ours: list[float] = []
        self.theirs: list[float] = []
        self.start = time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step % STEPS == 0:
            seconds(lambda: None)  # waits for a GPU
            self.ours.append((time.perf_counter() - self.start) / STEPS)
            self.theirs.append(seconds(lambda: [self.step() for _ in range(STEPS)]) / STEPS)
            self.start = time.perf_counter()


def rows(rounds: int) -> Iterator[Row]:
    data = PictureData("fashion", dcgan.BATCH)
    method = Textbook(data.spec, lr=dcgan.RATE, betas=dcgan.BETAS, r1_gamma=0, decay_share=0)
    turns = Turns(torch.tensor(data.pictures.images, device=DEVICE).permute(0, 3, 1, 2).contiguous())
    with tempfile.TemporaryDirectory() as logs, quiet_lightning():
        Trainer(
            accelerator=DEVICE.type,
            devices=1,
            max_epochs=-1,
            callbacks=[Budget(kimg=(rounds + 1) * STEPS * dcgan.BATCH / 1000), Replaying(), turns],
            logger=TensorBoardLogger(logs),
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(method, data)
    yield Row(
        "a training step, with averaging and logging", "DCGAN's plain loop", 1.5, turns.ours[1:], turns.theirs[1:]
    )
