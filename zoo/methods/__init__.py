"""One `LightningModule` per paper."""

from zoo.errors import unknown
from zoo.methods.adversarial import GAN, Round
from zoo.methods.base import Batch, Method, Phase
from zoo.methods.cgan import CGAN
from zoo.methods.nsgan import NSGAN
from zoo.methods.wgan_gp import WGANGP

__all__ = ["CGAN", "GAN", "NSGAN", "WGANGP", "Batch", "Method", "Phase", "Round", "get", "names"]

_METHODS: dict[str, type[Method]] = {method.name: method for method in (NSGAN, CGAN, WGANGP)}


def names() -> list[str]:
    return list(_METHODS)


def get(name: str) -> type[Method]:
    if name not in _METHODS:
        raise unknown("method", name, _METHODS)
    return _METHODS[name]
