"""Networks read and draw floats within [-1, 1]."""

from torch import Tensor

from zoo.errors import ZooError

TOLERANCE = 1e-3


def check_range(pictures: Tensor) -> None:
    if not pictures.numel():
        raise ZooError("There are no pictures here. Give at least one.")
    if not pictures.detach().abs().max() <= 1 + TOLERANCE:  # also true of NaN
        low, high = pictures.detach().aminmax()
        raise ZooError(f"Float pictures must lie within [-1, 1], but these span [{low:g}, {high:g}]. Rescale them.")


def check_not_unit_range(pictures: Tensor) -> None:
    if pictures.min() == 0:  # black in [0, 1], and no 8-bit level in [-1, 1]
        raise ZooError("These pictures seem to span [0, 1]. Give them within [-1, 1].")
