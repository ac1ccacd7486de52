"""Low-pass filters under a Kaiser window. Frequencies are in cycles per sample."""

import math

import numpy as np
import torch

from zoo.networks.resampling import Kernel, Taps


def _window(length: int, half_width: float) -> np.ndarray:
    """Kaiser's formulas: the attenuation that this length allows for this transition band, and its β."""
    decibels = 2.285 * (length - 1) * 4 * math.pi * half_width + 7.95
    excess = max(decibels - 21, 0)
    return np.kaiser(length, 0.1102 * (decibels - 8.7) if decibels > 50 else 0.5842 * excess**0.4 + 0.07886 * excess)


def _offsets(length: int) -> np.ndarray:
    return np.arange(length) - (length - 1) / 2


def separable(length: int, cutoff: float, half_width: float) -> Taps:
    taps = np.sinc(2 * cutoff * _offsets(length)) * _window(length, half_width)
    return tuple((taps / taps.sum()).tolist())


def radial(length: int, cutoff: float, half_width: float) -> Kernel:
    """A jinc, which treats all directions alike. `length` is even, so no tap lies at the centre."""
    radii = np.hypot(_offsets(length), _offsets(length)[:, None])
    window = _window(length, half_width)
    taps = torch.special.bessel_j1(torch.from_numpy(2 * math.pi * cutoff * radii)).numpy() / radii
    taps *= np.outer(window, window)
    return tuple(map(tuple, (taps / taps.sum()).tolist()))
