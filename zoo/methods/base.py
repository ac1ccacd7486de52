"""The contract of a method: a paper supplies networks, optimisers and phases, and this file trains them."""

import copy
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.callbacks import Timer
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from zoo.errors import ZooError
from zoo.methods import gradients
from zoo.methods.averaging import calibrated, update_average
from zoo.methods.clock import Clock
from zoo.methods.replay import Replay, Turn
from zoo.networks.generator import Generator
from zoo.networks.ranges import check_not_unit_range, check_range
from zoo.networks.running import RunningMean
from zoo.pictures.tensors import to_floats
from zoo.spec import CLIP_DATA, Spec
from zoo.validation import Fields, validated

STEPS_BETWEEN_FINITE_CHECKS = 50
STEPS_WITH_RANGE_CHECKS = 10

Beta = Annotated[float, Field(ge=0, lt=1)]


@dataclass
class Batch:
    """What phases compute their losses from. Subclasses add cached forward passes, which phases then share."""

    method: Any
    real: Tensor
    labels: Tensor | None

    def __getitem__(self, part: slice) -> Batch:
        return self.method.batch_type(self.method, self.real[part], None if self.labels is None else self.labels[part])

    def end_turn(self) -> None:
        """Weights are about to change: drop the cached passes that later turns must make again."""


@dataclass(frozen=True)
class Phase:
    """A loss, the optimiser that it feeds, and how often it runs.

    Phases of one `turn` see the same weights and step together. A later turn sees the result.
    """

    name: str
    loss: Callable[[Any], Tensor]
    optimiser: Optimizer
    every: int = 1
    turn: int = 0
    start: float = 0  # the part of the budget in which it runs
    stop: float = 1

    def covers(self, progress: float) -> bool:
        return self.start <= progress and (progress < self.stop or self.stop == 1)


def _optimisers_of(phases: Sequence[Phase]) -> list[Optimizer]:
    return list(dict.fromkeys(phase.optimiser for phase in phases))


class OptionallyConditional:
    """For methods that learn with labels or without."""

    class Settings(Fields):
        conditional: bool = Field(False, description="learn the labels too")

    @classmethod
    def takes_labels(cls, settings: Any) -> bool:
        return settings.conditional


class Method(LightningModule):
    """Owns the generator, its moving average, the clock and the only `training_step`."""

    name: ClassVar[str]
    paper: ClassVar[str]
    batch_type: ClassVar[type[Batch]] = Batch
    learns_clips: ClassVar[bool] = False
    teachers: ClassVar[tuple[str, ...]] = ()  # the methods whose models it can learn from

    class Settings(Fields):
        accumulate: int = Field(1, ge=1, description="parts that a batch is split into, to save memory")
        warmup_steps: int = Field(0, ge=0, description="steps over which learning rates rise from 0")
        decay_share: float = Field(0.5, ge=0, le=1, description="final share of the budget in which they fall to 0")
        average_share: float = Field(0.03, ge=0, description="half-life of the average, as a share of pictures seen")
        mirror: bool = Field(False, description="learn the mirror images of the pictures too")

    settings: Any

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__()
        spec = validated(Spec, spec, "the spec")  # `load_from_checkpoint` gives it as a plain mapping
        self.settings = validated(self.Settings, settings, f"the settings of {self.name}")
        conditional = self.takes_labels(self.settings)
        if conditional and not spec.labelled:
            raise ZooError(
                f"{self.name} needs labels, and this data has none. Put every picture in a subfolder per class, "
                "add `labels` to the .npz, or choose an unconditional method."
            )
        if self.learns_clips and not spec.frames:
            raise ZooError(f"{self.name} learns clips, and this data holds single pictures. Give it {CLIP_DATA}.")
        if spec.frames and not self.learns_clips:
            raise ZooError(f"This data holds clips, and {self.name} learns single pictures. Choose a video method.")
        self.automatic_optimization = False
        self.spec = spec if conditional else spec.unlabelled()
        self.clock = Clock()
        self.budgeted = False  # whether a callback keeps `clock.progress`
        self.planned_steps: float | None = None
        self.noise_seed = torch.initial_seed()
        self.losses: dict[str, Tensor] = {}
        self.replay: Replay | None = None
        self.batch_size = 1  # of the present step, on all processes together
        self.transient = nn.ModuleDict()  # state that resuming needs, and that a release leaves behind
        self.rescue: Callable[[], bool] = bool  # puts finite weights back if it can, and says whether it did
        self.generator = self.build_generator()
        self.average = copy.deepcopy(self.generator).requires_grad_(False)

    @classmethod
    def takes_labels(cls, settings: Any) -> bool:
        return False

    @classmethod
    def settings_with(cls, teacher: Generator) -> dict[str, Any]:
        """The settings that follow from a model of one of its `teachers`."""
        raise NotImplementedError

    def learn_from(self, teacher: Generator) -> None:
        raise NotImplementedError

    def build_generator(self) -> Generator:
        raise NotImplementedError

    def build_phases(self) -> Sequence[Phase]:
        """Called once, when the networks are on their device. At least one phase must run at every step."""
        raise NotImplementedError

    @property
    def smallest_part(self) -> int:
        """The fewest pictures that `accumulate` may leave in a pass."""
        return 1

    @property
    def draws_from(self) -> float:
        """The share of the budget before which samples mean nothing."""
        return 0

    @property
    def progress(self) -> float:
        """The share of the budget that is spent or, without a budget, of the Trainer's steps."""
        return min(self.clock.steps / self.planned_steps, 1) if self.planned_steps else self.clock.progress

    @property
    def replayable(self) -> bool:
        """Whether its passes may be recorded as CUDA graphs. Those of the package are tested to repeat exactly."""
        return type(self).__module__.startswith(f"{__package__}.")

    @property
    def stage(self) -> Hashable:
        """The Python values that its passes read and that change in a run. Each stage is recorded anew."""
        return self.clock.setbacks

    def before_step(self) -> None:
        """Follow a schedule. What a loss reads of it belongs in a buffer, which a replayed step sees change."""

    def observe(self, batch: Any) -> None:
        """Take note of the passes that the first turn made."""

    def averaged(self) -> Generator:
        """The generator to sample, score and release: a copy of the moving average, in eval mode."""
        return calibrated(self.average, self.generator)

    @cached_property
    def phases(self) -> Sequence[Phase]:
        return self.build_phases()

    def configure_optimizers(self) -> list[Optimizer]:
        if self.trainer.precision not in ("32-true", "bf16-mixed"):
            raise ZooError(f"Precision {self.trainer.precision} breaks gradient penalties. Use 32-true or bf16-mixed.")
        return _optimisers_of(self.phases)

    def on_train_start(self) -> None:
        steps = math.inf if self.budgeted else self.trainer.estimated_stepping_batches
        self.planned_steps = steps if 0 < steps < math.inf else None
        timed = any(isinstance(callback, Timer) for callback in self.trainer.callbacks)  # type: ignore[attr-defined]
        if not self.budgeted and (timed or not self.planned_steps) and any(phase.stop < 1 for phase in self.phases):
            raise ZooError(
                f"{self.name} trains in stages, so it must know its end. Add a `Budget`, or set max_steps "
                "without max_time."
            )

    def training_step(self, batch: Tensor | Sequence[Tensor], batch_idx: int) -> None:
        real, labels = self._unpacked(batch)
        due = [phase for phase in self.phases if self.clock.steps % phase.every == 0 and phase.covers(self.progress)]
        self.batch_size = len(real) * self.trainer.world_size
        self.before_step()
        with self._noise_of_this_step():
            self._play(due, real, labels)
        if self.trainer.world_size > 1:
            gradients.average_across_processes([each.value for each in self.modules() if isinstance(each, RunningMean)])
        self.clock.steps += 1
        self.clock.pictures += self.batch_size
        update_average(self.average, self.generator, self.settings.average_share * self.clock.steps)
        if self.clock.steps % STEPS_BETWEEN_FINITE_CHECKS == 0:
            self.check_finite()
        if self.clock.steps == 1 or self.clock.steps % max(self.trainer.log_every_n_steps, 1) == 0:  # type: ignore[attr-defined]
            losses = {f"loss/{name}": loss for name, loss in self.losses.items()}
            self.log_dict({**losses, "kimg": self.clock.pictures / 1000}, batch_size=len(real))

    def check_finite(self) -> None:
        """Weights are equal on all processes, so all of them stop together."""
        if not nn.utils.get_total_norm(list(self.parameters())).isfinite() and not self.rescue():
            raise ZooError(
                f"Training diverged: weights are NaN or infinite after {self.clock.steps} steps. "
                "The last saved state is untouched. Start a new run with a lower learning rate."
            )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.check_finite()
        checkpoint["hyper_parameters"] = {"spec": self.spec.model_dump(), **self.settings.model_dump()}
        checkpoint["zoo"] = {"clock": asdict(self.clock), "noise_seed": self.noise_seed}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.clock, self.noise_seed = Clock(**checkpoint["zoo"]["clock"]), checkpoint["zoo"]["noise_seed"]

    def _unpacked(self, batch: Tensor | Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
        real, *rest = [batch] if isinstance(batch, Tensor) else batch
        if real.shape[1:] != (shape := self.spec.sample_shape):
            axes = "T, C, H, W" if self.spec.frames else "C, H, W"
            raise ZooError(f"Batches must be (N, {axes}) with ({axes}) = {shape}, not {tuple(real.shape)}.")
        if self.spec.labelled and not rest:
            raise ZooError(f"{self.name} needs batches of (pictures, labels). Return both from the data set.")
        real = to_floats(real) if real.dtype == torch.uint8 else real.float()
        if self.clock.steps < STEPS_WITH_RANGE_CHECKS:
            check_range(real)
            check_not_unit_range(real)
        if not self.spec.labelled:
            return real, None
        return real, rest[0].float() if self.spec.vectors else rest[0].long()

    @contextmanager
    def _noise_of_this_step(self) -> Iterator[None]:
        """Noise depends on the seed, the step and the rank alone, so resuming needs no saved random state."""
        key = np.random.SeedSequence([self.noise_seed, self.clock.steps, self.global_rank])
        sources = [torch.default_generator]
        if self.device.type == "cuda":
            sources.append(torch.cuda.default_generators[self.device.index])
        states = [source.get_state() for source in sources]
        for source in sources:
            source.manual_seed(int(key.generate_state(1, np.uint64)[0]))
        try:
            yield
        finally:
            for source, state in zip(sources, states, strict=True):
                source.set_state(state)

    def _play(self, due: Sequence[Phase], real: Tensor, labels: Tensor | None) -> None:
        turns = partial(self._turns, due)
        if self.replay:
            kind = (*map(id, due), len(real), self.stage)
            turns = partial(self.replay, kind, turns, len({phase.turn for phase in due}))
        for number, turn in enumerate(turns(real, labels)):
            self.losses |= turn.losses
            if self.trainer.world_size > 1:
                gradients.average_across_processes(gradients.of(turn.optimisers))
            self._step(turn.optimisers, counted=number == 0)

    def _turns(self, due: Sequence[Phase], real: Tensor, labels: Tensor | None) -> Iterator[Turn]:
        """Compute the gradients of each turn, and pause for its optimisers to step."""
        if self.settings.mirror:
            kept = torch.rand(len(real), *[1] * (real.ndim - 1), device=real.device) < 0.5
            real = torch.where(kept, real, real.flip(-1))
        part_size = min(len(real), max(math.ceil(len(real) / self.settings.accumulate), self.smallest_part))
        whole = self.batch_type(self, real, labels)
        for number, turn in enumerate(sorted({phase.turn for phase in due})):
            phases = [phase for phase in due if phase.turn == turn]
            optimisers = _optimisers_of(phases)
            for optimiser in optimisers:
                optimiser.zero_grad()
            for start in range(0, len(real), part_size):
                # Parts share nothing between turns: holding their graphs would undo the saving of memory.
                batch = whole if part_size == len(real) else whole[start : start + part_size]
                losses = self._backward(phases, batch, share=len(batch.real) / len(real))
                if number == 0:
                    self.observe(batch)
            whole.end_turn()
            yield Turn(optimisers, losses)

    def _backward(self, phases: Sequence[Phase], batch: Batch, share: float) -> dict[str, Tensor]:
        losses = {}
        totals: dict[Optimizer, Tensor] = {}
        for phase in phases:
            loss = phase.loss(batch)
            losses[phase.name] = loss.detach()
            totals[phase.optimiser] = totals.get(phase.optimiser, 0) + share * loss
        gradients.accumulate(totals)
        return losses

    def _step(self, optimisers: Sequence[Optimizer], counted: bool) -> None:
        rise = min(1, (self.clock.steps + 1) / (self.settings.warmup_steps + 1))
        for optimiser in optimisers:
            fall = self._fall(optimiser)
            for group in optimiser.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * rise * fall / self.clock.caution
            # Lightning counts the steps that go through its wrappers. With one a batch, `global_step` counts batches.
            if counted and optimiser is optimisers[0]:
                self.trainer.strategy._lightning_optimizers[self.trainer.optimizers.index(optimiser)].step()
            else:
                optimiser.step()

    def _fall(self, optimiser: Optimizer) -> float:
        """A rate falls to 0 at the end of the part of the budget in which its optimiser works."""
        own = [phase for phase in self.phases if phase.optimiser is optimiser]
        start, stop = min(phase.start for phase in own), max(phase.stop for phase in own)
        length = (stop - start) * self.settings.decay_share
        return min(1, (stop - self.clock.progress) / length) if length else 1
