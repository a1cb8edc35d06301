"""Draws of a multivariate normal whose covariance may be singular."""

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack

from surrogate.arrays import Matrix


def normal_draws(covariance: Matrix, count: int, rng: Generator) -> Matrix:
    """(n, count) with a mean of 0, in opposite pairs, by a pivoted Cholesky factor."""
    sd = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    factor, order, rank, _ = lapack.dpstrf(covariance / sd[:, None] / sd, tol=1e-4, lower=1)
    half = np.tril(factor)[:, :rank] @ rng.standard_normal((rank, (count + 1) // 2))
    return np.asarray(sd[:, None] * np.hstack([half, -half])[np.argsort(order), :count])
