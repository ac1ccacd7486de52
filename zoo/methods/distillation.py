"""Progressive distillation."""

import copy
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from zoo.errors import ZooError
from zoo.methods.base import Phase
from zoo.methods.ddpm import noise_prediction
from zoo.methods.denoising import Denoising, Lesson
from zoo.networks.denoising.denoiser import Denoiser
from zoo.networks.denoising.generator import Steps
from zoo.networks.denoising.samplers import clipped
from zoo.networks.generator import Generator
from zoo.spec import Spec


class Distillation(Denoising):
    """One DDIM step of the student learns two of its tutor. Then it becomes the tutor, and the steps halve again.

    The first tutor is the teacher, a `ddpm`. With none given, or to follow new data, the teacher learns first.
    Departures from the paper: few rounds, from few steps. The student's network predicts v, as the teacher's does.
    """

    name = "distillation"
    paper = "Salimans and Ho 2022, Progressive Distillation for Fast Sampling of Diffusion Models, arXiv:2202.00512"
    path = "cosine"
    teachers = ("ddpm",)

    class Settings(Denoising.Settings):
        steps: Steps = Field(4, description="of the last student")
        halvings: int = Field(3, ge=1, le=10, description="rounds, each of which halves the steps")
        teacher_share: float = Field(0.7, ge=0, lt=1, description="of the budget, in which the teacher learns")
        student_lr_ratio: float = Field(0.3, gt=0, description="the student's learning rate over the teacher's")

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__(spec, **settings)
        self.teacher = copy.deepcopy(self.generator.denoiser)
        self.transient["tutor"] = copy.deepcopy(self.teacher).requires_grad_(False)

    @classmethod
    def settings_with(cls, teacher: Generator) -> dict[str, Any]:
        shape = teacher.arguments.model_dump(include={"width", "blocks"})
        return shape | {"conditional": teacher.spec.labelled, "teacher_share": 0}

    def learn_from(self, teacher: Any) -> None:
        self.teacher.load_state_dict(teacher.denoiser.state_dict())

    def on_train_start(self) -> None:
        super().on_train_start()
        is_new = not self.teacher.get_parameter("network.middle.0.second.weight").any()  # a layer that starts at 0
        if is_new and not self.settings.teacher_share:
            raise ZooError("There is nothing to distil. Give --teacher MODEL, or a teacher_share above 0 to train one.")

    def build_phases(self) -> list[Phase]:
        """Each round has an optimiser of its own, and so a rate that falls to 0 within it."""
        share, halvings = self.settings.teacher_share, self.settings.halvings
        teaching = partial(noise_prediction, self.teacher)
        phases = [Phase("teacher", teaching, self.build_optimiser(self.teacher.parameters()), stop=share)]
        for done, (start, stop) in enumerate(pairwise(np.linspace(share, 1, halvings + 1).tolist()), 1):
            optimiser = self.build_optimiser(self.generator.parameters(), self.settings.student_lr_ratio)
            loss = partial(self.halving_loss, self.settings.steps << (halvings - done))
            phases.append(Phase("generator", loss, optimiser, start=start, stop=stop))
        return phases

    def before_step(self) -> None:
        """An optimiser has no state until its round begins, which also holds in a run that has resumed or gone back."""
        student, rounds = self.generator.denoiser, self.phases[1:]
        if not any(each.optimiser.state for each in rounds):
            student.load_state_dict(self.teacher.state_dict())
        if any(each.covers(self.progress) and not each.optimiser.state for each in rounds):
            self.transient["tutor"].load_state_dict(student.state_dict())

    def halving_loss(self, steps: int, lesson: Lesson) -> Tensor:
        """Algorithm 2, with the weight SNR + 1, which makes it the error in v."""
        t = ((lesson.uniform * steps).floor() + 1) / steps
        target = two_step_target(cast(Denoiser, self.transient["tutor"]), lesson, t, 1 / steps)
        level = self.generator.denoiser.path.at(t)
        guess = lesson.estimate(self.generator.denoiser, level).picture
        return ((guess - target) / level.noise).square().mean()


@torch.no_grad()
def two_step_target(tutor: Denoiser, lesson: Lesson, t: Tensor, stride: float) -> Tensor:
    """The picture with which one DDIM step from t lands where two steps of the tutor do."""
    levels = [tutor.path.at((t - part * stride).clamp(min=0)) for part in (0, 0.5, 1)]
    x = start = levels[0].mixed(lesson.clean, lesson.noise)
    for here, there in pairwise(levels):
        x = there.mixed(*clipped(lesson.estimate(tutor, here, x), x, here))
    ratio = levels[2].noise / levels[0].noise
    return (x - ratio * start) / (levels[2].signal - ratio * levels[0].signal)
