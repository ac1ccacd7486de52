"""From another tool's .pkl to the zoo's networks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from zoo.errors import ZooError
from zoo.models.importing import r3gan, stylegan
from zoo.models.importing.pickles import Bounded, read_pickle
from zoo.models.importing.saved import Saved, Tensors
from zoo.models.importing.translation import Translation
from zoo.models.weights import check_finite, filled
from zoo.networks import r3gan as r3gan_networks
from zoo.networks.generator import Generator
from zoo.networks.styles import discriminator, stylegan2, stylegan3
from zoo.spec import Spec
from zoo.validation import Fields, validated

SUPPORTED = "The zoo reads the .pkl files of NVlabs/stylegan2-ada-pytorch, NVlabs/stylegan3 and brownvc/R3GAN"
PICKLE_START = b"\x80"


@dataclass(frozen=True)
class Family:
    paper: str
    generator: type[Generator]
    discriminator: Callable[[Spec, int, Any], nn.Module]
    d_layout: type[Fields]
    read_spec: Callable[[Saved], Spec]
    read_generator: Callable[[Saved], Translation]
    read_discriminator: Callable[[Saved], Translation]
    check: Callable[[Saved, Generator], None] = lambda saved, generator: None


_styled = partial(
    Family,
    discriminator=discriminator.StyleDiscriminator,
    d_layout=discriminator.Layout,
    read_spec=stylegan.spec,
    read_discriminator=stylegan.discriminator,
)
SECOND = _styled(stylegan2.PAPER, stylegan2.StyleGAN2Generator, read_generator=stylegan.second_generator)
THIRD = _styled(
    stylegan3.PAPER,
    stylegan3.StyleGAN3Generator,
    read_generator=stylegan.third_generator,
    check=stylegan.check_third_filters,
)
R3 = Family(
    r3gan_networks.PAPER,
    r3gan_networks.R3Generator,
    r3gan_networks.R3Discriminator,
    r3gan_networks.Layout,
    r3gan.spec,
    r3gan.generator,
    r3gan.discriminator,
)


@dataclass(frozen=True)
class Imported:
    paper: str
    generator: Generator
    discriminator: nn.Module | None = None
    d_layout: Fields | None = None


def read_foreign(path: Path, with_discriminator: bool = False) -> Imported:
    """The averaged generator, and on request the discriminator, if the file has one."""
    with path.open("rb") as file:
        if file.read(1) != PICKLE_START:
            raise ZooError(
                f"{path} is not a pickle. If it is a web page or a Git LFS pointer, download it again. {SUPPORTED}."
            )
        try:
            return _read(Bounded(file), with_discriminator)
        except ZooError as error:
            raise ZooError(f"Cannot import {path}: {str(error).rstrip('.')}. {SUPPORTED}.") from error
        except OSError, MemoryError:
            raise
        except Exception as error:  # damage surfaces as almost any kind
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.100}"
            raise ZooError(
                f"{path} is cut short or of another kind ({cause}). Download it again. {SUPPORTED}."
            ) from error


def _read(file: Bounded, with_discriminator: bool) -> Imported:
    content, tensors = read_pickle(file), Tensors(file)
    networks = content if isinstance(content, dict) else {"G": content}
    name = next((name for name in ("G_ema", "G") if networks.get(name) is not None), None)
    if name is None:
        raise ZooError("it holds no generator under the name G_ema or G")
    saved = Saved(networks[name], tensors, name)
    family = R3 if "Model" in saved else THIRD if "input" in saved["synthesis"] else SECOND
    spec, translation = family.read_spec(saved), family.read_generator(saved)
    generator = _built(lambda: family.generator(spec, **translation.layout), translation, name)
    family.check(saved, generator)
    saved.check_all_read()
    if not with_discriminator or networks.get("D") is None:
        return Imported(family.paper, generator)

    saved = Saved(networks["D"], tensors, "D")
    translation = family.read_discriminator(saved)
    saved.check_all_read()
    layout = validated(family.d_layout, translation.layout, "its discriminator")
    return Imported(
        family.paper, generator, _built(lambda: family.discriminator(spec, 1, layout), translation, "D"), layout
    )


def _built(build: Callable[[], Any], translation: Translation, name: str) -> Any:
    check_finite(translation.tensors, name)
    return filled(build, translation.tensors, name)
