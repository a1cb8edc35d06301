"""Bayesian probit regression by expectation propagation (Rasmussen and Williams, 2006, §3.6)."""

import numpy as np
import scipy

from surrogate.arrays import Mask, Matrix, Vector

_SWEEPS = 20
_DAMPING = 0.5  # since every site is updated at once


def probit_regression(
    features: Matrix, positive: Mask, scales: Vector
) -> tuple[Vector, Matrix, Vector]:
    """For P(positive) = Φ(features · w) with w ~ N(0, diag(scales²)).

    Returns w's posterior mean, a factor L of its covariance L Lᵀ, and the log probability of each
    label given the others.
    """
    table, sign = features * scales, np.where(positive, 1.0, -1.0)
    precision, shift = np.zeros((2, len(table)))  # of each site
    for _ in range(_SWEEPS):
        information = np.eye(len(scales)) + table.T @ (precision[:, None] * table)
        factor = scipy.linalg.lapack.dtrtri(np.linalg.cholesky(information), lower=1)[0].T
        whitened = table @ factor
        mean, variance = whitened @ (shift @ whitened), np.sum(whitened**2, axis=1)
        cavity_variance = 1 / np.maximum(1 / variance - precision, 1e-12 / variance)
        cavity_mean = cavity_variance * (mean / variance - shift)
        spread = np.sqrt(1 + cavity_variance)
        score = sign * cavity_mean / spread
        held_out = scipy.special.log_ndtr(score)
        hazard = np.exp(-(score**2) / 2 - held_out) / np.sqrt(2 * np.pi)
        curvature = np.clip(hazard * (score + hazard), 0, 1) / spread**2
        left = 1 - cavity_variance * curvature
        weights = factor @ (shift @ whitened)
        precision += _DAMPING * (curvature / left - precision)
        shift += _DAMPING * ((sign * hazard / spread + cavity_mean * curvature) / left - shift)
    return scales * weights, scales[:, None] * factor, held_out
