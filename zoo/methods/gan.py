"""The minimax GAN."""

from torch import Tensor
from torch.nn.functional import softplus

from zoo.methods.adversarial import Round
from zoo.methods.nsgan import NSGAN


class MinimaxGAN(NSGAN):
    """Both players share one value, V = E log σ(D(x)) + E log(1 - σ(D(G(z)))). D maximises it, and G minimises it.

    G's gradient vanishes when D is confident, which the R1 penalty keeps it from becoming.

    Departures from the paper: those of the non-saturating GAN.
    """

    name = "gan"

    def generator_loss(self, game: Round) -> Tensor:
        """E log(1 - σ(D(G(z))))."""
        return -softplus(game.fake_logits).mean()
