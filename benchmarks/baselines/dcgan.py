"""A DCGAN as tutorials teach it, in a plain loop: width 64, batch 128, Adam at 2e-4, batch norm and no averaging."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

Z_DIM, BATCH, RATE, BETAS = 100, 128, 2e-4, (0.5, 0.999)


def _up(inputs: int, outputs: int, stride: int = 2, pad: int = 1) -> list[nn.Module]:
    return [nn.ConvTranspose2d(inputs, outputs, 4, stride, pad, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]


def _down(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, True)]


def networks(channels: int, side: int) -> tuple[nn.Module, nn.Module]:
    """For 28 or 32 pixels."""
    padding = {28: 3, 32: 1}[side]
    generator = nn.Sequential(
        *(nn.Unflatten(1, (Z_DIM, 1, 1)), *_up(Z_DIM, 256, 1, 0), *_up(256, 128), *_up(128, 64)),
        *(nn.ConvTranspose2d(64, channels, 4, 2, padding, bias=False), nn.Tanh()),
    )
    discriminator = nn.Sequential(
        *(nn.Conv2d(channels, 64, 4, 2, padding, bias=False), nn.LeakyReLU(0.2, True)),
        *(*_down(64, 128), *_down(128, 256), nn.Conv2d(256, 1, 4, bias=False), nn.Flatten(0)),
    )
    for layer in (*generator, *discriminator):
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, std=0.02)
    return generator, discriminator


def loop(pixels: Tensor) -> tuple[nn.Module, Callable[[], None]]:
    """A new generator, and one step of its training on these uint8 NCHW pictures."""
    device = pixels.device
    generator, discriminator = (network.to(device) for network in networks(*pixels.shape[1:3]))
    drawing, judging = (torch.optim.Adam(network.parameters(), RATE, BETAS) for network in (generator, discriminator))

    def step() -> None:
        real = pixels[torch.randint(len(pixels), [BATCH], device=device)] / 127.5 - 1
        fake = generator(torch.randn(BATCH, Z_DIM, device=device))
        judging.zero_grad()
        (softplus(-discriminator(real)).mean() + softplus(discriminator(fake.detach())).mean()).backward()
        judging.step()
        drawing.zero_grad()
        softplus(-discriminator(fake)).mean().backward()
        drawing.step()

    return generator, step


def samples(pixels: Tensor, minutes: float, count: int) -> Tensor:
    torch.manual_seed(0)
    generator, step = loop(pixels.contiguous())
    end = time.monotonic() + 60 * minutes
    while time.monotonic() < end:
        step()
    with torch.no_grad():
        return torch.cat([generator.eval()(z) for z in torch.randn(count, Z_DIM, device=pixels.device).split(256)])
