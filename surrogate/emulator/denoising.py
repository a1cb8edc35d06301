"""Denoising many smooth series by truncating their discrete cosine transform."""

from typing import NamedTuple

import numpy as np
import scipy

from surrogate.arrays import Matrix
from surrogate.emulator.principal import principal_directions

FEWEST_VALUES = 32
MOST_KURTOSIS = 8.0  # it is 3 for normal noise
NOISE_PENALTY = 4.0  # a kept frequency brings in noise through the mean and each component


class Denoised(NamedTuple):
    """The variances are those of one row, summed over its values."""

    table: Matrix
    noise_left: float
    noise_removed: float
    signal_removed: float


def is_spiky(residual: Matrix) -> bool:
    """Whether a few values hold most of it, as for a moving spike and not for noise."""
    squares = (residual / (np.abs(residual).max() or 1.0)) ** 2
    return bool(np.mean(squares**2) > MOST_KURTOSIS * np.mean(squares) ** 2)


def denoised(table: Matrix) -> Denoised | None:
    """Rows (n, p) without the frequencies that hold only white noise, or None if none do.

    The upper half of the spectrum gives the noise's variance σ². As by Mallows' Cp, the cut K
    maximises Σ_{j ≤ K} (s_j - NOISE_PENALTY σ² / n), where s_j is the signal's mean square at j.
    """
    rows, size = table.shape
    if size < FEWEST_VALUES or rows < 8:
        return None
    spectrum = scipy.fft.dct(table, norm="ortho")
    upper = spectrum[:, size // 2 :]
    noise = float(np.mean(upper**2))
    # No direction of a matrix of noise holds more than the Marchenko-Pastur edge.
    edge = noise * (np.sqrt(rows) + np.sqrt(upper.shape[1])) ** 2
    if not noise or np.sum((upper @ principal_directions(upper, 1).T) ** 2) > 1.5 * edge:
        return None
    signal = np.mean(spectrum**2, axis=0) - noise
    kept = 4 + int(1.25 * np.argmax(np.cumsum(signal - NOISE_PENALTY * noise / rows)))
    if kept > size // 2:
        return None
    smooth = scipy.fft.idct(spectrum[:, :kept], n=size, norm="ortho")
    if is_spiky(table - smooth):
        return None
    return Denoised(smooth, noise * kept, noise * (size - kept), max(signal[kept:].sum(), 0.0))
