"""Pictures to a grid of latents of a quarter of their side, and back."""

from torch import Tensor, nn

from zoo.networks.conv import lay_out_channels_last, padded_to_multiple
from zoo.networks.denoising.unet import Residual
from zoo.spec import Spec

SCALE = 4
LOG_DEVIATIONS = (-10.0, 5.0)


class Encoder(nn.Module):
    def __init__(self, spec: Spec, width: int, latent_channels: int) -> None:
        super().__init__()
        self.from_picture = nn.Conv2d(spec.channels, width, 4, 2, 1)
        self.body = nn.Sequential(nn.SiLU(), nn.Conv2d(width, 2 * width, 4, 2, 1), Residual(2 * width))
        self.to_latents = nn.Conv2d(2 * width, 2 * latent_channels, 1)
        lay_out_channels_last(self)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the deviation of each latent."""
        x = self.body(self.from_picture(padded_to_multiple(pictures, SCALE)))
        mean, log_deviation = self.to_latents(x).float().chunk(2, 1)
        return mean, (log_deviation - 3).clamp(*LOG_DEVIATIONS).exp()  # small at first, or noise would drown the mean


class Decoder(nn.Module):
    def __init__(self, spec: Spec, width: int, latent_channels: int) -> None:
        super().__init__()
        self.spec = spec
        self.from_latents = nn.Conv2d(latent_channels, 2 * width, 3, 1, 1)
        self.body = nn.Sequential(Residual(2 * width), nn.ConvTranspose2d(2 * width, width, 4, 2, 1), Residual(width))
        self.to_picture = nn.Sequential(nn.Conv2d(width, 4 * spec.channels, 3, 1, 1), nn.PixelShuffle(2))
        lay_out_channels_last(self)

    def forward(self, latents: Tensor) -> Tensor:
        return self.to_picture(self.body(self.from_latents(latents)))[
            ..., : self.spec.height, : self.spec.width
        ].float()
