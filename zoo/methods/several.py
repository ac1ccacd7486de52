"""GANs that play several games at once, each with a discriminator of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from zoo.methods.adversarial import Round
from zoo.methods.base import Phase
from zoo.methods.nsgan import NSGAN


class Rounds(Round):
    @cached_property
    def games(self) -> Sequence[Round]:
        raise NotImplementedError

    def end_turn(self) -> None:
        for game in vars(self).get("games", []):
            game.end_turn()


class SeveralGames(NSGAN):
    """Each loss of the non-saturating game, summed over the `games` of a batch."""

    @staticmethod
    def confidence(game: Any) -> Tensor:
        return torch.stack([NSGAN.confidence(each) for each in game.games]).mean()

    def build_phases(self) -> list[Phase]:
        def summed(loss: Callable[[Round], Tensor]) -> Callable[[Rounds], Tensor]:
            return lambda rounds: torch.stack([loss(game) for game in rounds.games]).sum()

        return [replace(phase, loss=summed(phase.loss)) for phase in super().build_phases()]
