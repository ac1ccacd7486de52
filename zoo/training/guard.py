"""Going back to a good state after a collapse or NaN, and ending on the best one."""

import copy
import math
from typing import Any, cast

import numpy as np
from lightning import Callback, LightningModule, Trainer
from torch.nn.functional import adaptive_avg_pool2d

from zoo.console import say
from zoo.evaluation.backbone import Backbone
from zoo.evaluation.features import Extractor
from zoo.evaluation.scoring import score
from zoo.evaluation.subjects import drawn
from zoo.methods import Method
from zoo.pictures.collection import Pictures
from zoo.pictures.tensors import applied
from zoo.training.callbacks import clock_of, largest

BACKBONE = "resnet18"
SAMPLES, FEWEST_SAMPLES, PIXELS_SAMPLED = 256, 32, 1 << 22
LEAST_VARIETY = 0.2  # as a share of the training pictures'
STEPS_TO_FIND_VARIETY = 300
WORST_SCORE, CLEARLY_BETTER = 2.0, 0.95  # as multiples of another score
MOST_SETBACKS = 4


def variety(pictures: Pictures) -> float:
    """How much the pictures differ in their layout and colours."""
    return float(applied(lambda some: adaptive_avg_pool2d(some, 8), pictures).std(0, correction=0).mean())


class Guard(Callback):
    """Checks the averaged generator `checks` times over the budget, the last time at its end.

    After a collapse or NaN, the weights and optimisers go back to the last good check, with half the learning rates
    and twice the R1. The clock runs on, so the budget holds and the noise is new.
    """

    def __init__(self, pictures: Pictures, checks: int, keep_best: bool) -> None:
        self.count = min(SAMPLES, max(FEWEST_SAMPLES, PIXELS_SAMPLED // math.prod(pictures.size)))
        self.reference, self.checks = pictures.spread(self.count).stills(), checks
        self.real_variety = variety(self.reference)
        self.backbone = Backbone(BACKBONE) if keep_best and len(pictures) > 1 else None
        self.state: dict[str, Any] = {"done": 0, "good": None, "varied": False, "best": None}

    def state_dict(self) -> dict[str, Any]:
        return self.state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.state = state

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        method = cast(Method, module)
        self.extractor = Extractor(self.backbone, [module.device], trainer.world_size > 1) if self.backbone else None
        self.state["good"] = self.state["good"] or _snapshot(trainer, method)
        method.rescue = lambda: self._go_back(trainer, method, "The weights became NaN or infinite")

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        due = int(clock_of(module).progress * self.checks)
        if due > self.state["done"]:
            self.state["done"] = due
            self._check(trainer, cast(Method, module))
            clock_of(module).lap()

    def teardown(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        cast(Method, module).rescue = bool

    def _check(self, trainer: Trainer, method: Method) -> None:
        method.check_finite()
        if method.clock.progress <= method.draws_from:
            self.state["good"] = _snapshot(trainer, method)
            return
        samples = Pictures(np.concatenate(list(drawn(method.averaged(), 0, self.count))))
        varied = largest(trainer, variety(samples)) >= LEAST_VARIETY * self.real_variety
        value, best = self._score(samples), self.state["best"]
        too_alike = not varied and (self.state["varied"] or method.clock.steps >= STEPS_TO_FIND_VARIETY)
        if too_alike or (best and value > WORST_SCORE * best["score"]):
            cause = "The samples collapsed" if too_alike else "The score doubled"
            if self._go_back(trainer, method, cause):
                value = self.state["good"].get("score", math.inf)
            else:
                say(f"{cause}, and going back would not help. Look at the samples; a lower --lr may do better.")
        else:
            self.state |= {"good": _snapshot(trainer, method) | {"score": value}, "varied": varied}
            if self.extractor and (best is None or value < best["score"]):
                best = self.state["best"] = {key: self.state["good"][key] for key in ("weights", "pictures", "score")}
        # Scores from so few samples are noisy, and a tie goes to the longer training.
        if method.clock.progress == 1 and best and best["score"] < CLEARLY_BETTER * value:
            say(f"Keeping the snapshot from {best['pictures'] / 1000:,.1f} kimg, which scored best.")
            method.load_state_dict(best["weights"])

    def _score(self, samples: Pictures) -> float:
        if self.extractor is None:
            return 0.0
        (value,) = score(samples, self.reference, self.extractor, ["fid"], len(samples), seed=0).values.values()
        return value

    def _go_back(self, trainer: Trainer, method: Method, cause: str) -> bool:
        """At the end of the budget any trained state will do, but not the first weights."""
        good, ended = self.state["good"], method.clock.progress == 1
        if not good["pictures"] if ended else method.clock.setbacks == MOST_SETBACKS:
            return False
        method.clock.setbacks += not ended
        method.load_state_dict(good["weights"])
        for optimiser, state in zip(trainer.optimizers, good["optimisers"], strict=True):
            optimiser.load_state_dict(copy.deepcopy(state))
        safer = "" if ended else ", with half the learning rate"
        say(f"{cause}. Going back to {good['pictures'] / 1000:,.1f} kimg{safer}.")
        return True


def _snapshot(trainer: Trainer, method: Method) -> dict[str, Any]:
    states = {"weights": dict(method.state_dict()), "optimisers": [each.state_dict() for each in trainer.optimizers]}
    return copy.deepcopy(states) | {"pictures": method.clock.pictures}
