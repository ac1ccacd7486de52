"""The denoising diffusion probabilistic model."""

from torch import Tensor
from torch.nn.functional import mse_loss

from zoo.methods.denoising import Denoising, Lesson
from zoo.networks.denoising.denoiser import Denoiser


def noise_prediction(denoiser: Denoiser, lesson: Lesson) -> Tensor:
    """E ‖ε - ε̂(x_t, t)‖², equation 14. At its least, -ε̂/σ is the score of the noisy pictures."""
    return mse_loss(lesson.estimate(denoiser, denoiser.path.at(lesson.uniform)).noise, lesson.noise)


class DDPM(Denoising):
    """A network learns which noise was added to a picture.

    Departures from the paper: continuous time on the cosine schedule (Nichol and Dhariwal 2021); and the network's
    output is mixed with its input to give ε̂, which a small network could not otherwise get right at high noise.
    """

    name = "ddpm"
    paper = "Ho et al. 2020, Denoising Diffusion Probabilistic Models, arXiv:2006.11239"
    path = "cosine"

    def loss(self, lesson: Lesson) -> Tensor:
        return noise_prediction(self.generator.denoiser, lesson)
