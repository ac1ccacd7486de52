"""The Laplacian pyramid GAN."""

from dataclasses import dataclass
from functools import cached_property

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.methods.adversarial import Round
from zoo.methods.several import Rounds, SeveralGames
from zoo.networks.conv import ConvDiscriminator
from zoo.networks.pyramid import PyramidGenerator, decompose, enlarged


@dataclass
class LevelRound(Round):
    """The game of one level: `real` is h_k, and both players are given the real picture of the level below."""

    level: int
    coarse: Tensor | None

    @cached_property
    def fake(self) -> Tensor:
        stage = self.method.generator.stages[self.level]
        return stage(torch.randn(len(self.real), stage.z_dim, device=self.real.device), self.coarse)

    def shown(self, pictures: Tensor) -> Tensor:
        if self.coarse is not None:
            pictures = torch.cat([pictures, enlarged(self.coarse, self.method.generator.specs[self.level])], 1)
        return super().shown(pictures)

    def judged(self, shown: Tensor) -> Tensor:
        return self.method.discriminator[self.level](shown).float()


class PyramidRound(Rounds):
    @cached_property
    def fake(self) -> Tensor:
        """For a discriminator on pretrained features, which reads whole pictures: the finest level's result."""
        finest = self.games[-1]
        return self.real.detach() - finest.real.detach() + finest.fake

    @cached_property
    def games(self) -> list[LevelRound]:
        pyramid = decompose(self.real.detach(), self.method.generator.specs)
        return [LevelRound(self.method, detail, None, k, coarse) for k, (detail, coarse) in enumerate(pyramid)]


class LAPGAN(SeveralGames):
    """An independent conditional GAN per level makes h_k = I_k - u(I_{k+1}). The coarsest has noise alone.
    Levels share no weights, so the sum of their losses trains each on its own.

    Departures from the paper: those of the non-saturating GAN; and G_k reads I_{k+1} at its own size, which tells it
    as much as u(I_{k+1}) for a quarter of the work.
    """

    name = "lapgan"
    paper = "Denton et al. 2015, Deep Generative Image Models using a Laplacian Pyramid, arXiv:1506.05751"
    batch_type = PyramidRound
    generator: PyramidGenerator

    class Settings(SeveralGames.Settings):
        levels: int = Field(3, ge=2, description="levels of the pyramid, each twice the size of the last")

    def build_generator(self) -> PyramidGenerator:
        return PyramidGenerator(self.spec, **self.generator_arguments, levels=self.settings.levels)

    def build_discriminator(self) -> nn.Module:
        coarsest, *finer = self.generator.specs
        seen = [coarsest, *(spec.model_copy(update={"channels": 2 * spec.channels}) for spec in finer)]
        return nn.ModuleList(ConvDiscriminator(spec, self.settings.d_width) for spec in seen)
