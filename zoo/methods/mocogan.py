"""MoCoGAN: clips from a content code and a motion code."""

from dataclasses import dataclass
from functools import cached_property

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.methods.adversarial import Round
from zoo.methods.several import Rounds, SeveralGames
from zoo.networks.conv import ConvDiscriminator
from zoo.networks.video import MOST_MOTION_DIM, VideoGenerator


@dataclass
class View(Round):
    """The game on some frames of each clip, stacked as channels."""

    judge: nn.Module

    def judged(self, shown: Tensor) -> Tensor:
        return self.judge(shown).float()


class ClipRound(Rounds):
    @cached_property
    def games(self) -> list[View]:
        """S_1 and S_T of the paper: one frame, and a window of consecutive ones. Only the window is drawn."""
        (count, frames), window, device = self.real.shape[:2], self.method.window, self.real.device
        starts = (torch.rand(count, 1, device=device) * (frames - window + 1)).long()
        times, clips = starts + torch.arange(window, device=device), torch.arange(count, device=device)
        real, fake = self.real[clips[:, None], times], self.method.generator.frames_at(self.z, times)
        one = (torch.rand(count, device=device) * window).long()
        picture = View(self.method, real[clips, one], None, self.method.discriminator["picture"])
        video = View(self.method, real.flatten(1, 2), None, self.method.discriminator["video"])
        picture.fake, video.fake = fake[clips, one], fake.flatten(1, 2)
        return [picture, video]

    @cached_property
    def pretrained_features(self) -> tuple[list[Tensor], list[Tensor]]:
        return self.games[0].pretrained_features


class MoCoGAN(SeveralGames):
    """A clip keeps one content code, while a GRU turns noise into a motion code for each frame. One discriminator
    judges single frames, and another judges windows of them.

    Departures from the paper: those of the non-saturating GAN; the video discriminator reads frames as channels, which
    costs far less than 3-D convolutions; and the motion code also warps the content, which it then need not draw anew.
    """

    name = "mocogan"
    paper = "Tulyakov et al. 2018, MoCoGAN: Decomposing Motion and Content for Video Generation, arXiv:1707.04993"
    batch_type = ClipRound
    learns_clips = True
    generator: VideoGenerator

    class Settings(SeveralGames.Settings):
        motion_dim: int = Field(8, ge=1, le=MOST_MOTION_DIM, description="noise that enters the motion at each frame")
        window: int = Field(6, ge=2, le=64, description="consecutive frames that the video discriminator sees")

    @property
    def window(self) -> int:
        return min(self.settings.window, self.spec.frames or 1)

    def build_generator(self) -> VideoGenerator:
        return VideoGenerator(self.spec, **self.generator_arguments, motion_dim=self.settings.motion_dim)

    def build_discriminator(self) -> nn.Module:
        stacked = self.spec.model_copy(update={"channels": self.window * self.spec.channels})
        views = {"picture": self.spec, "video": stacked}
        return nn.ModuleDict({name: ConvDiscriminator(spec, self.settings.d_width) for name, spec in views.items()})
