"""The zoo's own method. `training/planning.py` chooses its settings for the data, the device and the time."""

from pydantic import Field
from torch import nn

from zoo.methods.base import OptionallyConditional
from zoo.methods.nsgan import NSGAN
from zoo.networks.growing import MOST_BLOCKS, GrowingDiscriminator, GrowingGenerator


class Auto(OptionallyConditional, NSGAN):
    """The non-saturating game with a lazy R1, between small networks that learn the most in a short time."""

    name = "auto"
    paper = "the zoo's own recipe"

    class Settings(OptionallyConditional.Settings, NSGAN.Settings):
        deviation: bool = Field(True, description="let the discriminator see how much a batch varies")
        smooth: bool = Field(False, description="bound the generator's styles, and start it without checkerboards")
        blocks: int = Field(0, ge=0, le=MOST_BLOCKS, description="residual blocks after each doubling of the generator")

    @property
    def smallest_part(self) -> int:
        return 4 if self.settings.deviation else 1

    def build_generator(self) -> GrowingGenerator:
        layout = self.settings.model_dump(include={"smooth", "blocks"})
        return GrowingGenerator(self.spec, **self.generator_arguments, **layout)

    def build_discriminator(self) -> nn.Module:
        return GrowingDiscriminator(self.spec, self.settings.d_width, self.settings.deviation)
