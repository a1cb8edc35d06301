"""Weighing models against each other by their held-out residuals."""

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.numerics.groups import nearest_rows


def nearest_shares(points: Matrix, reference: Matrix) -> Vector:
    """The share of `reference` that is nearest to each of `points`, none quite 0. They sum to 1.

    Designs crowd where the function is hard, so a plain mean over their points overstates errors.
    """
    nearest = nearest_rows(reference, points)
    counted = np.bincount(nearest, minlength=len(points)) / len(reference)
    return 0.85 * counted + 0.15 / len(points)


def stacking_weights(residuals: Matrix, shares: Vector) -> Vector:
    """The mixture w >= 0, summing to 1, of least sum of shares * (residuals @ w)^2.

    It is averaged over random reweightings of the rows, so that near ties share the weight.
    Models with under a twentieth of it are left out: they would only slow predictions.
    """
    if residuals.shape[1] == 1:
        return np.ones(1)
    from scipy.optimize import nnls

    # The last row asks for a sum of 1. Missing it only scales the solution.
    target, total = np.append(np.zeros(len(shares)), 1), np.zeros(residuals.shape[1])
    for luck in np.random.default_rng(0).gamma(0.5, size=(16, len(shares))):
        rows = residuals * np.sqrt(shares * luck)[:, None]
        rows /= np.linalg.norm(rows, axis=0).min() + 1e-100
        weights = nnls(np.vstack([rows, np.ones(len(total))]), target)[0]
        total += weights / weights.sum()
    total[total < total.sum() / 20] = 0
    return total / float(total.sum())
