"""What two-player methods share: a discriminator, two optimisers, and one set of forward passes per step."""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor, nn
from torch.optim import Optimizer

from zoo.augment.ada import AdaptiveAugment
from zoo.augment.diffaugment import DiffAugment
from zoo.methods.base import Batch, Method
from zoo.networks.conv import MAX_WIDTH, ConvDiscriminator, ConvGenerator
from zoo.networks.generator import LatentGenerator
from zoo.spec import Spec
from zoo.validation import Fields, lowered

Beta = Annotated[float, Field(ge=0, lt=1)]
Augmentation = Annotated[Literal["none", "ada", "diffaugment"], BeforeValidator(lowered)]


class Round(Batch):
    """One round of the game. Each pass is made on first use; the fakes take the labels of the real pictures."""

    judgements: ClassVar[tuple[str, ...]] = ("real_logits", "fake_logits")  # the passes that D's update outdates

    @cached_property
    def z(self) -> Tensor:
        return torch.randn(len(self.real), self.method.generator.z_dim, device=self.real.device)

    @cached_property
    def fake(self) -> Tensor:
        return self.method.generator(self.z, self.labels)

    @cached_property
    def real_logits(self) -> Tensor:
        return self.logits(self.real.requires_grad_())  # for penalties; it costs nothing while none asks

    @cached_property
    def fake_logits(self) -> Tensor:
        return self.logits(self.fake)

    def logits(self, pictures: Tensor) -> Tensor:
        return self.method.discriminator(self.method.augmented(pictures), self.labels).float()

    def end_turn(self) -> None:
        """The fakes are kept for the whole step, so the generator takes the last turn."""
        for judged in self.judgements:
            vars(self).pop(judged, None)


def relative_confidence(game: Round) -> Tensor:
    """`GAN.confidence` for objectives that give a logit of 0 no meaning: the line lies between real and fake."""
    return (game.real_logits - (game.real_logits.mean() + game.fake_logits.mean()) / 2).sign().mean()


class OptionallyConditional:
    """For methods that learn with labels or without."""

    class Settings(Fields):
        conditional: bool = Field(False, description="learn the labels too")

    @classmethod
    def takes_labels(cls, settings: Any) -> bool:
        return settings.conditional


class GAN(Method):
    batch_type: ClassVar[type[Batch]] = Round

    class Settings(Method.Settings):
        z_dim: int = Field(64, ge=1, description="length of z")
        width: int = Field(32, ge=1, le=MAX_WIDTH, description="channels of the generator's finest layer")
        d_width: int = Field(32, ge=1, le=MAX_WIDTH, description="the same for the discriminator")
        lr: float = Field(2e-3, gt=0, description="the generator's learning rate")
        d_lr_ratio: float = Field(1.0, gt=0, description="the discriminator's learning rate over the generator's")
        betas: tuple[Beta, Beta] = Field((0.0, 0.99), description="Adam's decay rates")
        augment: Augmentation = Field("none", description="of what the discriminator sees")
        ada_target: float = Field(0.6, gt=-1, lt=1, description="the E sign(D(x)) that ADA aims at")
        ada_kimg: float = Field(100, gt=0, description="thousands of pictures in which ADA's probability can rise by 1")

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__(spec, **settings)
        self.discriminator = self.build_discriminator()
        if self.settings.augment == "ada":
            self.transient["augment"] = AdaptiveAugment(
                self.spec.channels, self.settings.ada_target, self.settings.ada_kimg
            )
        elif self.settings.augment == "diffaugment":
            self.transient["augment"] = DiffAugment(self.spec.channels)

    def augmented(self, pictures: Tensor) -> Tensor:
        """What the discriminator is shown, of real and fake pictures alike."""
        return self.transient["augment"](pictures) if "augment" in self.transient else pictures

    @staticmethod
    def confidence(game: Any) -> Tensor:
        """E sign(D(x)), which nears 1 as the discriminator learns the training pictures by heart."""
        return game.real_logits.sign().mean()

    def observe(self, batch: Any) -> None:
        if ada := self._ada:
            ada.confidence.update(self.confidence(batch))

    def before_step(self) -> None:
        if ada := self._ada:
            ada.adapt(self.batch_size)
            self.losses["ada probability"] = ada.probability.clone()

    @property
    def _ada(self) -> AdaptiveAugment | None:
        return next((part for part in self.transient.values() if isinstance(part, AdaptiveAugment)), None)

    @property
    def generator_arguments(self) -> dict[str, int]:
        return {"z_dim": self.settings.z_dim, "width": self.settings.width}

    def build_generator(self) -> LatentGenerator:
        return ConvGenerator(self.spec, **self.generator_arguments)

    def build_discriminator(self) -> nn.Module:
        return ConvDiscriminator(self.spec, self.settings.d_width)

    def build_optimiser(self, weights: Iterable[Tensor], lr: float) -> Optimizer:
        return torch.optim.Adam(weights, lr, self.settings.betas, fused=True)

    def players(self) -> tuple[Optimizer, Optimizer]:
        """New optimisers for the generator and the discriminator."""
        return self.optimisers_for(self.generator.parameters(), self.discriminator.parameters())

    def optimisers_for(self, drawing: Iterable[Tensor], judging: Iterable[Tensor]) -> tuple[Optimizer, Optimizer]:
        lr = self.settings.lr
        return self.build_optimiser(drawing, lr), self.build_optimiser(judging, lr * self.settings.d_lr_ratio)
