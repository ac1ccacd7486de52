"""What two-player methods share: a discriminator, two optimisers, and one set of forward passes per step."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, cast

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor, nn
from torch.optim import Optimizer

from zoo import losses
from zoo.augment.ada import AdaptiveAugment
from zoo.augment.diffaugment import DiffAugment
from zoo.methods.base import Batch, Beta, Method, Phase
from zoo.methods.gradients import weights_of
from zoo.methods.projected import FeatureDiscriminator
from zoo.networks.conv import MAX_WIDTH, ConvDiscriminator, ConvGenerator
from zoo.networks.generator import LatentGenerator
from zoo.spec import Spec
from zoo.validation import lowered

FEATURE_RATE, FEATURE_BETAS = 2e-3, (0.5, 0.99)  # the heads are the same for every method, whatever its own need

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
    def shown_real(self) -> Tensor:
        return self.shown(self.real.requires_grad_())  # for penalties; it costs nothing while none asks

    @cached_property
    def shown_fake(self) -> Tensor:
        return self.shown(self.fake)

    @cached_property
    def real_logits(self) -> Tensor:
        return self.judged(self.shown_real)

    @cached_property
    def fake_logits(self) -> Tensor:
        return self.judged(self.shown_fake)

    @cached_property
    def pretrained_features(self) -> tuple[list[Tensor], list[Tensor]]:
        """Of the real pictures and the fakes. Their network is frozen, so both turns share them."""
        features = self.method.transient["features"].features
        return features(self.shown_real.detach()), features(self.shown_fake)

    def shown(self, pictures: Tensor) -> Tensor:
        return self.method.augmented(pictures)

    def judged(self, shown: Tensor) -> Tensor:
        return self.method.discriminator(shown, self.labels).float()

    def logits(self, pictures: Tensor) -> Tensor:
        return self.judged(self.shown(pictures))

    def end_turn(self) -> None:
        """The fakes are kept for the whole step, so the generator takes the last turn."""
        for judged in self.judgements:
            vars(self).pop(judged, None)


def relative_confidence(game: Round) -> Tensor:
    """`GAN.confidence` for objectives that give a logit of 0 no meaning: the line lies between real and fake."""
    return (game.real_logits - (game.real_logits.mean() + game.fake_logits.mean()) / 2).sign().mean()


def input_blocks(network: nn.Module) -> list[list[nn.Module]]:
    """If a network has several trunks, each block holds that block of all of them."""
    trunks = [part.input_blocks() for part in network.modules() if hasattr(part, "input_blocks")]  # type: ignore[operator]
    return [list(itertools.chain(*blocks)) for blocks in itertools.zip_longest(*trunks, fillvalue=[])]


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
        cutout: bool = Field(True, description="whether DiffAugment cuts a square out")
        feature_weight: float = Field(0, ge=0, description="weight of a discriminator on pretrained features")
        feature_start: float = Field(0, ge=0, lt=1, description="share of the budget after which it joins")
        feature_side: int | None = Field(None, ge=32, le=512, description="pixels that it sees; by default by the size")
        feature_width: int = Field(64, ge=1, le=MAX_WIDTH, description="channels of its heads")
        feature_labels: bool = Field(False, description="whether they read the labels too")

    def __init__(self, spec: Spec, **settings: Any) -> None:
        super().__init__(spec, **settings)
        self.discriminator = self.build_discriminator()
        if self.settings.augment == "ada":
            self.transient["augment"] = AdaptiveAugment(
                self.spec.channels, self.settings.ada_target, self.settings.ada_kimg
            )
        elif self.settings.augment == "diffaugment":
            self.transient["augment"] = DiffAugment(self.spec.channels, self.settings.cutout)
        if self.settings.feature_weight:
            seen = self.spec if self.settings.feature_labels else self.spec.unlabelled()
            self.transient["features"] = FeatureDiscriminator(
                seen, self.settings.feature_side, self.settings.feature_width, self.settings.augment == "none"
            )

    def setup(self, stage: str) -> None:
        if self.settings.feature_weight:
            cast(FeatureDiscriminator, self.transient["features"]).pretrained.fetch()

    @cached_property
    def phases(self) -> Sequence[Phase]:
        own = self.build_phases()
        if not self.settings.feature_weight:
            return own
        heads = self.transient["features"]
        optimiser = torch.optim.Adam(heads.parameters(), FEATURE_RATE, FEATURE_BETAS, fused=True)

        def judging(game: Round) -> Tensor:
            return losses.logistic(*heads(game.labels, *game.pretrained_features))

        def drawing(game: Round) -> Tensor:
            return self.settings.feature_weight * losses.non_saturating(
                *heads(game.labels, game.pretrained_features[1])
            )

        first = next(self.generator.parameters())
        generator = next(phase for phase in own if any(weight is first for weight in weights_of(phase.optimiser)))
        added = Phase("features", judging, optimiser), replace(generator, name="generator features", loss=drawing)
        return [*own, *(replace(phase, start=self.settings.feature_start) for phase in added)]

    def input_blocks(self) -> list[list[nn.Module]]:
        """The discriminator's trunk, block by block from the picture on, for fine-tuning to freeze."""
        return input_blocks(self.discriminator)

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
