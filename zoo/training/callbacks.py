"""Callbacks for any `lightning.Trainer` that trains a zoo method."""

import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from lightning import Callback, LightningModule, Trainer

from zoo.console import progress, say
from zoo.errors import ZooError
from zoo.evaluation.backbone import Backbone
from zoo.evaluation.features import Extractor
from zoo.evaluation.protocol import check_count, choose
from zoo.evaluation.scoring import score
from zoo.evaluation.subjects import PicturesLike, read_reference
from zoo.methods import Method
from zoo.methods.clock import Clock
from zoo.methods.replay import Replay
from zoo.models.records import Score
from zoo.pictures.collection import Pictures
from zoo.training.workload import Workload

SECONDS_BETWEEN_TIMINGS = 10


def clock_of(module: LightningModule) -> Clock:
    return cast(Method, module).clock


def largest(trainer: Trainer, value: float) -> float:
    """The largest `value` of any process, so that all of them decide alike."""
    if trainer.world_size == 1:
        return value
    local = torch.tensor(value, dtype=torch.float64, device=trainer.strategy.root_device)
    return float(trainer.strategy.reduce(local, reduce_op="max"))


class Agreement(Callback):
    """Each process reads the data and makes the choices for itself. If they differed, training would hang."""

    def __init__(self, facts: object) -> None:
        self.facts = facts

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        if largest(trainer, trainer.strategy.broadcast(self.facts) != self.facts):
            raise ZooError(
                "The machines of this job see other pictures, or chose other settings. Give all of them the same data, "
                "and train the recipe.yaml of the run folder, in which every choice is written down, in a new --out."
            )


class Budget(Callback):
    """Ends training after `minutes`, or after `kimg` thousand real pictures, and drives the learning-rate decay."""

    def __init__(self, minutes: float | None = None, kimg: float | None = None) -> None:
        if (minutes is None) == (kimg is None) or not (minutes or kimg or 0) > 0:
            raise ZooError("A budget is a positive number of minutes or of kimg. Give one of the two.")
        self.seconds = minutes and minutes * 60
        self.pictures = max(1, round(1000 * (kimg or 0)))

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        cast(Method, module).budgeted = True
        clock_of(module).lap()
        self._update(trainer, clock_of(module))

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        clock = clock_of(module)
        clock.seconds += largest(trainer, clock.lap())
        self._update(trainer, clock)

    def _update(self, trainer: Trainer, clock: Clock) -> None:
        clock.progress = min(1.0, self._spent(clock) / self.seconds if self.seconds else clock.pictures / self.pictures)
        trainer.should_stop |= clock.progress == 1

    def _spent(self, clock: Clock) -> float:
        return clock.seconds


class ReferenceBudget(Budget):
    """Ends training after the work that the reference machine does in `minutes`, whatever the processor's speed.

    The workload is timed again and again, since a machine's speed changes with its other jobs.
    """

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        if trainer.world_size > 1 or trainer.strategy.root_device.type != "cpu":
            raise ZooError(
                "Reference minutes are counted for one process on a processor. Leave out --devices, and hide any GPU "
                "with CUDA_VISIBLE_DEVICES=; or give --minutes."
            )
        self.workload, self.timed_at = Workload(bf16=trainer.precision == "bf16-mixed"), -math.inf

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        clock = clock_of(module)
        clock.seconds += (lap := clock.lap())
        if clock.seconds >= self.timed_at + SECONDS_BETWEEN_TIMINGS:
            self.speed, self.timed_at = self.workload.speed(), clock.seconds
            clock.lap()
        clock.reference_seconds += lap * self.speed
        self._update(trainer, clock)

    def _spent(self, clock: Clock) -> float:
        return clock.reference_seconds


class Replaying(Callback):
    """On one GPU, replays the passes of a `replayable` method from CUDA graphs. Hooks on its networks then rest."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        method = cast(Method, module)
        if method.replayable and method.device.type == "cuda" and trainer.world_size == 1:
            method.replay = Replay()

    def teardown(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        cast(Method, module).replay = None


class Progress(Callback):
    """A bar of the budget spent, with the time left."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        self.bar = progress(
            "Training", 1.0, initial=clock_of(module).progress, bar_format=layout, smoothing=0.05, delay=0
        )

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        clock = clock_of(module)
        rate = clock.pictures / max(clock.seconds, 1e-9)
        self.bar.set_postfix_str(f"{clock.pictures / 1000:,.1f} kimg, {rate:,.0f} pictures/s", refresh=False)
        self.bar.update(clock.progress - self.bar.n)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar.close()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        if hasattr(self, "bar"):
            self.bar.close()


class Scoring(Callback):
    """Scores the averaged generator every `every_kimg` and at the end, without changing the run.

    Scores go to the loggers and to `trainer.callback_metrics`; `latest` holds the last one with its protocol.
    """

    def __init__(
        self,
        data: PicturesLike | Pictures,
        n: int = 2000,
        metrics: str | Sequence[str] | None = "fid",
        backbone: str | None = "resnet18",
        every_kimg: float = 200,
    ) -> None:
        check_count(n, "generated")
        backbone, kinds = choose(metrics, backbone)
        self.backbone = Backbone(backbone)  # now, so that a missing download fails before the first step
        self.kinds = self.backbone.kinds(kinds)
        self.data, self.n, self.interval = data, n, max(1, round(1000 * every_kimg))
        self.latest: Score | None = None

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        spec = cast(Method, module).spec
        self.reference = self.data if isinstance(self.data, Pictures) else read_reference(self.data, spec)
        check_count(len(self.reference), "real")

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.extractor = Extractor(self.backbone, [module.device], collective=trainer.world_size > 1)
        self.scored_at, self.latest = clock_of(module).pictures, None

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if clock_of(module).pictures // self.interval > self.scored_at // self.interval:
            self._score(trainer, cast(Method, module))

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.latest is None or clock_of(module).pictures > self.scored_at:
            self._score(trainer, cast(Method, module))

    def _score(self, trainer: Trainer, method: Method) -> None:
        method.check_finite()
        self.latest = score(method.averaged(), self.reference, self.extractor, self.kinds, self.n, seed=0)
        self.scored_at = method.clock.pictures
        values = self.latest.values
        trainer.callback_metrics.update({name: torch.tensor(value) for name, value in values.items()})
        for logger in trainer.loggers:
            logger.log_metrics(values, step=method.clock.steps)
        say(f"{self.scored_at / 1000:,.1f} kimg: " + ", ".join(f"{name} {value:.4g}" for name, value in values.items()))
        method.clock.lap()
