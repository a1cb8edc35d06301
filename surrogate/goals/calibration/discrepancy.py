"""A smooth error of the simulator itself, as Kennedy and O'Hagan (2001) allow for."""

import numpy as np
from scipy.spatial.distance import cdist

from surrogate.arrays import Matrix, Vector
from surrogate.goals.calibration.observed import Series

LANDMARKS = 128  # measurements through which the kernel is approximated
LENGTHS = (0.1, 0.3, 1.0)  # of each coordinate's range
#: Over the residuals' mean square. A larger and smoother term would take every parameter's place.
_VARIANCES = np.geomspace(1e-6, 2, 29)
#: The parameters take up the broadest part of a discrepancy, so the best fit's residuals understate
#: it. This factor on its variance makes up for that.
ABSORBED = 4.0


def discrepancy_factor(
    series: Series, settings: Matrix, residuals: Vector, inferred: bool
) -> tuple[Matrix, Vector, float]:
    """Orthonormal shapes (m, r), their variances over the noise's, and the noise's sd.

    It is a Matérn 3/2 process over the coordinates and the experiments' settings, with the length
    and the variance under which `residuals`, in units of the noise, are likeliest.
    """
    places = np.hstack([series.coordinates, np.nan_to_num(settings)[series.experiment]])
    places = places / np.where((span := np.ptp(places, axis=0)) > 0, span, 1)
    m, options = len(residuals), []
    landmarks = np.random.default_rng(0).permutation(m)[:LANDMARKS]
    distances = np.sqrt(3) * cdist(places, places[landmarks])
    for length in LENGTHS:
        kernel = (1 + distances / length) * np.exp(-distances / length)
        sizes, directions = np.linalg.eigh(kernel[landmarks])
        kept = sizes > 1e-10 * sizes[-1]
        root = kernel @ (directions[:, kept] / np.sqrt(sizes[kept]))
        shapes, sizes, _ = np.linalg.svd(root, full_matrices=False)
        along, excess = residuals @ shapes, np.outer(_VARIANCES * np.mean(residuals**2), sizes**2)
        squares = np.sum((residuals - shapes @ along) ** 2) + np.sum(along**2 / (1 + excess), 1)
        level = np.clip(squares / m, 1e-4, 1) if inferred else np.ones(len(squares))
        costs = squares / level + m * np.log(level) + np.log1p(excess).sum(axis=1)
        best = int(costs.argmin())
        options.append((costs[best], shapes, ABSORBED * excess[best], float(np.sqrt(level[best]))))
    return min(options, key=lambda option: option[0])[1:]
