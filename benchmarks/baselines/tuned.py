"""A small, well-tuned GAN in a plain loop, for 28 or 32 pixels: lazy R1, simultaneous steps and a moving average."""

import copy
import time

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

Z_DIM, R1_GAMMA, R1_EVERY, HALF_LIFE_SHARE = 64, 0.1, 8, 0.03


class ToGrid(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        return x.view(len(x), self.side, self.side, -1).permute(0, 3, 1, 2)


def networks(channels: int, side: int, width: int) -> tuple[nn.Module, nn.Module]:
    def normed(count: int) -> list[nn.Module]:
        return [nn.BatchNorm2d(count), nn.ReLU(True)]

    generator = nn.Sequential(
        *(nn.Linear(Z_DIM, (side // 4) ** 2 * 2 * width), ToGrid(side // 4), *normed(2 * width)),
        *(nn.Conv2d(2 * width, 2 * width, 3, 1, 1, bias=False), *normed(2 * width)),
        *(nn.ConvTranspose2d(2 * width, width, 4, 2, 1, bias=False), *normed(width)),
        *(nn.Conv2d(width, 4 * channels, 3, 1, 1), nn.PixelShuffle(2), nn.Tanh()),
    )
    discriminator = nn.Sequential(
        *(nn.Conv2d(channels, width, 4, 2, 1), nn.LeakyReLU(0.2, True)),
        *(nn.Conv2d(width, 2 * width, 4, 2, 1), nn.LeakyReLU(0.2, True)),
        *(nn.Conv2d(2 * width, 4 * width, 3, 2, 1), nn.LeakyReLU(0.2, True)),
        *(nn.Flatten(), nn.Linear(16 * 4 * width, 1)),
    )
    return generator, discriminator


def samples(pixels: Tensor, minutes: float, count: int, width: int, batch: int, lr: float, bf16: bool) -> Tensor:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    device = pixels.device
    generator, discriminator = (
        network.to(device, memory_format=torch.channels_last) for network in networks(*pixels.shape[1:3], width)
    )
    average = copy.deepcopy(generator).requires_grad_(False)
    drawing, judging = list(generator.parameters()), list(discriminator.parameters())
    optimiser = torch.optim.Adam(drawing + judging, lr, (0.0, 0.99), fused=True)
    start, steps = time.monotonic(), 0
    while (progress := (time.monotonic() - start) / (60 * minutes)) < 1:
        optimiser.param_groups[0]["lr"] = lr * min(1, 2 * (1 - progress))
        penalised = steps % R1_EVERY == 0
        real = (pixels[torch.randint(len(pixels), [batch], device=device)] / 127.5 - 1).requires_grad_(penalised)
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            fake = generator(torch.randn(batch, Z_DIM, device=device))
            on_real, on_fake = discriminator(real).float(), discriminator(fake).float()
        loss = softplus(-on_real).mean() + softplus(on_fake).mean()
        if penalised:
            (slope,) = torch.autograd.grad(on_real.sum(), real, create_graph=True)
            loss = loss + R1_EVERY * R1_GAMMA / 2 * slope.square().sum() / batch
        optimiser.zero_grad()
        softplus(-on_fake).mean().backward(inputs=drawing, retain_graph=True)
        loss.backward(inputs=judging)
        optimiser.step()
        steps += 1
        with torch.no_grad():
            torch._foreach_lerp_(list(average.parameters()), drawing, 1 - 0.5 ** (1 / (HALF_LIFE_SHARE * steps)))
    torch.set_flush_denormal(False)
    torch.optim.swa_utils.update_bn(torch.randn(40, 256, Z_DIM, device=device), average)
    return torch.cat([average.eval()(z) for z in torch.randn(count, Z_DIM, device=device).split(256)])
