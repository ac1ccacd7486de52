"""StyleGAN3."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from zoo.methods.stylegan2 import StyleGAN2
from zoo.networks.styles import stylegan3
from zoo.networks.styles.generator import StyleGenerator
from zoo.validation import lowered


class StyleGAN3(StyleGAN2):
    """The game of StyleGAN2, with a generator that is equivariant to translation (T), and to rotation too (R).

    Departures from the paper: those of StyleGAN2; by default fewer layers and a narrower margin, which suit small
    pictures; and R's discriminator sees no blur at the start.
    """

    name = "stylegan3"
    paper = stylegan3.PAPER

    class Settings(StyleGAN2.Settings):
        configuration: Annotated[Literal["t", "r"], BeforeValidator(lowered)] = Field(
            "t", description="r also turns its pictures, at twice the width"
        )
        layout: stylegan3.Layout = Field(stylegan3.Layout(), description="the rest of the generator")  # type: ignore[assignment]

    def build_generator(self) -> StyleGenerator:
        arguments = self.generator_arguments | dict(self.settings.layout)
        return stylegan3.StyleGAN3Generator(self.spec, **arguments, radial=self.settings.configuration == "r")
