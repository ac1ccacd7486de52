"""Games in which the discriminator and a second network, Q, share all but their heads."""

from functools import cached_property

from torch import Tensor, nn
from torch.optim import Optimizer

from zoo.methods.adversarial import Round
from zoo.methods.nsgan import NSGAN
from zoo.networks.reading import ReadingGenerator


class TrunkRound(Round):
    judgements = (*Round.judgements, "real_features", "fake_features")

    @cached_property
    def real_features(self) -> Tensor:
        return self.method.generator.reader.trunk(self.shown_real)

    @cached_property
    def fake_features(self) -> Tensor:
        return self.method.generator.reader.trunk(self.shown_fake)

    @cached_property
    def real_logits(self) -> Tensor:
        return self.method.discriminator(self.real_features).squeeze(1).float()

    @cached_property
    def fake_logits(self) -> Tensor:
        return self.method.discriminator(self.fake_features).squeeze(1).float()

    def q(self, features: Tensor) -> Tensor:
        return self.method.generator.reader.head(features).float()


class SharedTrunkGAN(NSGAN):
    """The trunk and Q live in the generator, so that its users get them. They learn with the discriminator."""

    batch_type = TrunkRound
    generator: ReadingGenerator

    def build_discriminator(self) -> nn.Module:
        return nn.Linear(self.generator.reader.trunk.features, 1)

    def input_blocks(self) -> list[list[nn.Module]]:
        return self.generator.reader.trunk.input_blocks()

    def players(self) -> tuple[Optimizer, Optimizer]:
        judging = [*self.generator.reader.parameters(), *self.discriminator.parameters()]
        return self.optimisers_for(self.generator.drawing_parameters(), judging)
