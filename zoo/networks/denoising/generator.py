"""Generators that draw by denoising."""

import math
from typing import Annotated, Any, ClassVar

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.networks.conv import MAX_WIDTH
from zoo.networks.denoising.autoencoder import SCALE, Decoder
from zoo.networks.denoising.denoiser import CONDITION_SIZE, Denoiser, Estimate
from zoo.networks.denoising.paths import DATA_DEVIATION, PATHS, Level, PathName
from zoo.networks.denoising.samplers import SAMPLERS, SamplerName, clipped
from zoo.networks.denoising.unet import UNet
from zoo.networks.generator import Generator
from zoo.networks.noise import Noise
from zoo.networks.running import RunningMean
from zoo.spec import Spec
from zoo.validation import Fields, lowered

MOST_STEPS, MOST_BLOCKS, MOST_LATENT_CHANNELS = 4000, 16, 64

Steps = Annotated[int, Field(ge=1, le=MOST_STEPS)]
SamplerChoice = Annotated[SamplerName, BeforeValidator(lowered)]
Guidance = Annotated[float, Field(ge=0, le=100)]


class DenoisingGenerator(Generator):
    architecture = "denoising"
    largest_block = 32
    patch: ClassVar[int] = 2

    class Arguments(Fields):
        width: int = Field(ge=1, le=MAX_WIDTH)
        blocks: int = Field(ge=1, le=MOST_BLOCKS)
        path: PathName
        steps: Steps
        sampler: SamplerChoice

    class Options(Fields):
        steps: Steps | None = None
        sampler: SamplerChoice | None = None
        guidance: Guidance | None = None

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        self.denoiser = Denoiser(spec, PATHS[self.arguments.path], self.build_network())

    @property
    def noise_shape(self) -> tuple[int, ...]:
        return self.spec.shape

    def build_network(self) -> nn.Module:
        return UNet(self.noise_shape, self.arguments.width, self.arguments.blocks, self.patch, CONDITION_SIZE)

    def options(self, **given: Any) -> dict[str, Any]:
        chosen = {key: value for key, value in super().options(**given).items() if value is not None}
        if "guidance" in chosen and not self.spec.labelled:
            raise ZooError("Guidance needs labels, and this model has none. Leave it out, or train with --conditional.")
        usual = {"steps": self.arguments.steps, "sampler": self.arguments.sampler}
        return usual | ({"guidance": 1.0} if self.spec.labelled else {}) | chosen

    def evaluations(self, **given: Any) -> int:
        options = self.options(**given)
        passes = 1 if options.get("guidance", 1) in (0, 1) else 2
        return passes * SAMPLERS[options["sampler"]].evaluations(options["steps"])

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        options = self.options(**options)

        def predict(x: Tensor, level: Level) -> Estimate:
            return self.bounded(self._guided(x, level, labels, options.get("guidance", 1)), x, level)

        def fresh() -> Tensor:
            return noise.normal(*self.noise_shape)

        sampler = SAMPLERS[options["sampler"]]
        return sampler.run(predict, self.denoiser.path, options["steps"], truncation * fresh(), fresh)

    def bounded(self, estimate: Estimate, x: Tensor, level: Level) -> Estimate:
        return clipped(estimate, x, level)

    def _guided(self, x: Tensor, level: Level, labels: Tensor | None, guidance: float) -> Estimate:
        """Classifier-free guidance (Ho and Salimans 2022, arXiv:2207.12598): 0 ignores the label, 1 just follows it."""
        if guidance in (0, 1):
            return self.denoiser(x, level, labels if guidance else None)
        pairs = zip(self.denoiser(x, level), self.denoiser(x, level, labels), strict=True)
        return Estimate(*(torch.lerp(plain, told, guidance) for plain, told in pairs))


class LatentDenoisingGenerator(DenoisingGenerator):
    """Denoises an autoencoder's latents, and then decodes them."""

    architecture = "latent-denoising"
    patch = 1

    class Arguments(DenoisingGenerator.Arguments):
        latent_channels: int = Field(ge=1, le=MOST_LATENT_CHANNELS)
        autoencoder_width: int = Field(ge=1, le=MAX_WIDTH)

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        self.decoder = Decoder(spec, self.arguments.autoencoder_width, self.arguments.latent_channels)
        self.latent_size = RunningMean(1.0, rate=0.05)  # the root mean square of the encoder's latents

    @property
    def noise_shape(self) -> tuple[int, ...]:
        return self.arguments.latent_channels, math.ceil(self.spec.height / SCALE), math.ceil(self.spec.width / SCALE)

    @property
    def latent_scale(self) -> Tensor:
        """From the encoder's latents to what the denoiser learns."""
        return DATA_DEVIATION / self.latent_size.value

    def evaluations(self, **given: Any) -> int:
        return super().evaluations(**given) + 1

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        return self.decoder(super().draw(noise, labels, truncation, **options) / self.latent_scale)

    def bounded(self, estimate: Estimate, x: Tensor, level: Level) -> Estimate:
        return estimate
