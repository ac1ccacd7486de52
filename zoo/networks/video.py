"""A generator of clips, whose content stays while its motion runs on."""

from typing import Annotated, Any, Literal

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample, interpolate

from zoo.errors import ZooError
from zoo.networks.conv import MAX_WIDTH, ConvGenerator
from zoo.networks.generator import Illustration, LatentGenerator
from zoo.networks.labels import Labels
from zoo.networks.noise import Noise
from zoo.spec import MAX_FRAMES, Spec
from zoo.validation import Fields, lowered

MOST_MOTION_DIM = 256
STATE_SIZE = 64
FLOW_SIDE, FLOW_SCALE = 4, 0.05
CHANGE_SCALE = 0.1
FRAMES_AT_ONCE = 16


class VideoGenerator(LatentGenerator):
    """The content code draws a still. Each frame's motion code moves and bends it, and adds what no warp can give.

    z holds the content code, the first state of the motion, and the noise of each frame.
    """

    architecture = "video"

    class Arguments(Fields):
        z_dim: int = Field(ge=1, le=1024)
        width: int = Field(ge=1, le=MAX_WIDTH)
        motion_dim: int = Field(ge=1, le=MOST_MOTION_DIM)

    class Options(Fields):
        frames: int | None = Field(None, ge=1, le=MAX_FRAMES)
        hold: Annotated[Literal["content", "motion"], BeforeValidator(lowered)] | None = None

    def __init__(self, spec: Spec, **arguments: Any) -> None:
        super().__init__(spec, **arguments)
        if not spec.frames:
            raise ZooError("The video architecture needs a spec with frames. Copy or download the model again.")
        self.content_dim, self.motion_dim = self.arguments.z_dim, self.arguments.motion_dim
        self.z_dim = self.content_dim + (1 + spec.frames) * self.motion_dim
        self.still = ConvGenerator(spec, z_dim=self.content_dim, width=self.arguments.width)
        self.change = ConvGenerator(spec, z_dim=self.content_dim + STATE_SIZE, width=max(1, self.arguments.width // 4))
        self.first_state = nn.Linear(self.motion_dim, STATE_SIZE)
        self.recur = nn.GRUCell(self.motion_dim, STATE_SIZE)
        self.to_shift = nn.Linear(STATE_SIZE, 2, bias=False)
        self.to_flow = nn.Linear(STATE_SIZE, 2 * FLOW_SIDE**2, bias=False)

    def options(self, **given: Any) -> dict[str, Any]:
        return {key: value for key, value in super().options(**given).items() if value is not None}

    def forward(self, z: Tensor, labels: Labels | None = None) -> Tensor:
        self.checked_labels(z, labels)
        return self._clips(z)

    def draw(self, noise: Noise, labels: Tensor | None, truncation: float, **options: Any) -> Tensor:
        """What is held is that of the seed's first clip. A longer clip begins as the shorter one does."""
        first = Noise(noise.seed, 0, 1, noise.device)

        def normal(size: int, part: str) -> Tensor:
            own, shared = noise.normal(size), first.normal(size)
            return shared.expand_as(own) if options.get("hold") == part else own

        content = truncation * normal(self.content_dim, "content")
        frames: Any = options.get("frames", self.spec.frames)
        motion = [normal(self.motion_dim, "motion") for _ in range(1 + frames)]
        return self._clips(torch.cat([content, *motion], 1))

    def frames_at(self, z: Tensor, times: Tensor) -> Tensor:
        """(N, K, C, H, W): of each clip, its own K `times`."""
        content, motions = self._codes(z)
        return self._frames(content, motions.take_along_dim(times[..., None], 1))

    def illustration(self) -> Illustration:
        clips = torch.cat([self.sample(3, seed=1, hold=part) for part in ("content", "motion")])
        return Illustration("Three clips that share their content, then three that share their motion.", list(clips))

    def _clips(self, z: Tensor) -> Tensor:
        content, motions = self._codes(z)
        return torch.cat([self._frames(content, some) for some in motions.split(FRAMES_AT_ONCE, 1)], 1)

    def _codes(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """In float32, since bf16 is too coarse to place a picture to a fraction of a pixel."""
        start, *pushes = z[:, self.content_dim :].split(self.motion_dim, 1)
        with torch.autocast(z.device.type, enabled=False):
            states = [self.first_state(start).tanh()]
            for push in pushes:
                states.append(self.recur(push, states[-1]))
        return z[:, : self.content_dim], torch.stack(states[1:], 1)

    def _frames(self, content: Tensor, motions: Tensor) -> Tensor:
        count, frames, _ = motions.shape
        codes = torch.cat([content.repeat_interleave(frames, 0), motions.flatten(0, 1)], 1)
        still, change = self.still.logits(content), self.change.logits(codes)
        with torch.autocast(content.device.type, enabled=False):
            # The frames of a clip lie one below the other, so that they read one copy of their still.
            places = self._places(motions.flatten(0, 1)).reshape(count, -1, self.spec.width, 2)
            moved = grid_sample(still.float(), places, padding_mode="border", align_corners=False)
        moved = moved.unflatten(2, (frames, -1)).transpose(1, 2)
        return (moved + CHANGE_SCALE * change.unflatten(0, (count, frames))).tanh()

    def _places(self, motions: Tensor) -> Tensor:
        """(N, H, W, 2): where in the still each pixel of a frame comes from."""
        size = [self.spec.height, self.spec.width]
        flow = FLOW_SCALE * self.to_flow(motions).view(-1, 2, FLOW_SIDE, FLOW_SIDE)
        flow = interpolate(flow + self.to_shift(motions)[..., None, None], size, mode="bilinear")
        unmoved = affine_grid(torch.eye(2, 3, device=motions.device)[None], [1, 1, *size], align_corners=False)
        return unmoved + flow.permute(0, 2, 3, 1)
