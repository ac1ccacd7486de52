"""Flow matching on the straight path."""

from torch import Tensor
from torch.nn.functional import mse_loss

from zoo.methods.denoising import Denoising, Lesson
from zoo.networks.denoising.generator import SamplerChoice, Steps


class FlowMatching(Denoising):
    """Regress x1 - x0 at the points of the line from the noise x0 to the picture x1, and follow that field to sample.

    Departures from the paper: t runs from the picture to the noise, as for all denoising methods here; σ_min is 0; and
    the field is the difference of the shared network's two estimates.
    """

    name = "flow-matching"
    paper = "Lipman et al. 2022, Flow Matching for Generative Modeling, arXiv:2210.02747"
    path = "straight"

    class Settings(Denoising.Settings):
        steps: Steps = 16
        sampler: SamplerChoice = "heun"

    def loss(self, lesson: Lesson) -> Tensor:
        denoiser = self.generator.denoiser
        picture, noise = lesson.estimate(denoiser, denoiser.path.at(lesson.uniform))
        return mse_loss(picture - noise, lesson.clean - lesson.noise)
