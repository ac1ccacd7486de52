"""One `LightningModule` per paper."""

from zoo.errors import ZooError, unknown
from zoo.methods.acgan import ACGAN
from zoo.methods.adversarial import GAN, Round
from zoo.methods.auto import Auto
from zoo.methods.base import Batch, Method, Phase
from zoo.methods.bigan import BiGAN
from zoo.methods.cgan import CGAN
from zoo.methods.consistency import Consistency
from zoo.methods.ddpm import DDPM
from zoo.methods.denoising import Denoising, Lesson
from zoo.methods.distillation import Distillation
from zoo.methods.flow_matching import FlowMatching
from zoo.methods.gan import MinimaxGAN
from zoo.methods.infogan import InfoGAN
from zoo.methods.lapgan import LAPGAN
from zoo.methods.latent_diffusion import LatentDiffusion
from zoo.methods.mocogan import MoCoGAN
from zoo.methods.nsgan import NSGAN
from zoo.methods.r3gan import R3GAN
from zoo.methods.sngan import SNGAN
from zoo.methods.stylegan2 import StyleGAN2
from zoo.methods.stylegan3 import StyleGAN3
from zoo.methods.wgan import WGAN
from zoo.methods.wgan_gp import WGANGP

__all__ = [
    "ACGAN",
    "CGAN",
    "DDPM",
    "GAN",
    "LAPGAN",
    "NSGAN",
    "R3GAN",
    "SNGAN",
    "WGAN",
    "WGANGP",
    "Auto",
    "Batch",
    "BiGAN",
    "Consistency",
    "Denoising",
    "Distillation",
    "FlowMatching",
    "InfoGAN",
    "LatentDiffusion",
    "Lesson",
    "Method",
    "MinimaxGAN",
    "MoCoGAN",
    "Phase",
    "Round",
    "StyleGAN2",
    "StyleGAN3",
    "get",
    "names",
    "register",
]


_METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        *(MinimaxGAN, NSGAN, CGAN, ACGAN, InfoGAN, BiGAN, LAPGAN, WGAN, WGANGP, SNGAN),
        *(StyleGAN2, StyleGAN3, R3GAN, Auto, MoCoGAN),
        *(DDPM, LatentDiffusion, FlowMatching, Consistency, Distillation),
    )
}


def register[Registered: type[Method]](method: Registered) -> Registered:
    """Let recipes in this process name a method that is defined outside the package."""
    if "name" not in vars(method) or not hasattr(method, "paper"):
        raise ZooError(f"{method.__name__} needs its own `name`, and a `paper` for its card. Add them to the class.")
    if method.name in _METHODS and _METHODS[method.name].__module__ != method.__module__:
        raise ZooError(f"There is already a method called {method.name!r}. Choose another name.")
    _METHODS[method.name] = method
    return method


def names() -> list[str]:
    return list(_METHODS)


def get(name: str) -> type[Method]:
    if name not in _METHODS:
        raise unknown("method", name, _METHODS, "run the file that registers it in the place of `zoo`")
    return _METHODS[name]
