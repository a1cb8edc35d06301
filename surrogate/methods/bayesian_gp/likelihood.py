"""The marginal likelihood, the posterior density of the hyperparameters, and their gradients."""

import numpy as np
from scipy.linalg import blas, lapack

from surrogate import numerics
from surrogate.arrays import Matrix, Vector
from surrogate.methods.bayesian_gp.features import Features
from surrogate.methods.bayesian_gp.hyperparameters import JITTER, Hyperparameters, Prior


def negative_log_posterior(
    prior: Prior, t: Matrix, y: Vector, normal: Matrix
) -> tuple[Vector, Matrix]:
    """Up to a constant, for each row of the prior's `normal` variables, with its gradient.

    The output y, in [0, 1], is warped to g = log((y + below) / (1 + above - y)). With the mean and
    the scale of g integrated out, the marginal likelihood of y is that of g, times the warping's
    Jacobian for the n - 1 contrasts that remain: the product of its slopes, to the power 1 - 1 / n.
    """
    h, (n, d) = prior.hyperparameters(normal), t.shape
    features, gaps = Features(h, t), np.exp(h.log_gaps)
    rise, rest = y + gaps[:, :1], 1 - y + gaps[:, 1:]
    trend, inverse_lengths = (
        np.exp(h.log_trend)[..., None],
        np.exp(h.log_inverse_lengths)[..., None],
    )
    linear, curved = trend * features.values, inverse_lengths * features.values[:, d:]
    g = np.log(rise / rest)
    each = map(negative_log_marginal_likelihood, linear, curved, h.nugget(), g, strict=True)
    cost, by_linear, by_curved, by_nugget, by_g = map(np.array, zip(*each, strict=True))

    width, share = 1 + gaps.sum(axis=1), (n - 1) / n
    cost -= share * (n * np.log(width) - np.log(rise * rest).sum(axis=1))
    by_gaps = np.column_stack(
        [np.vecdot(share + by_g, 1 / rise), np.vecdot(share - by_g, 1 / rest)]
    )
    by_values = trend * by_linear
    by_values[:, d:] += inverse_lengths * by_curved
    gradient = Hyperparameters(
        gaps * (by_gaps - (n - 1) / width[:, None]),
        *features.by_hyperparameters(by_values),
        np.vecdot(by_linear, linear) + 2 * JITTER * by_nugget[:, None] * trend[..., 0] ** 2,
        np.vecdot(by_curved, curved),
        2 * np.exp(2 * h.log_nugget) * by_nugget,
    )
    return cost + np.vecdot(normal, normal) / 2, prior.pulled_back(normal, gradient) + normal


def negative_log_marginal_likelihood(
    linear: Matrix, curved: Matrix, nugget: float, g: Vector
) -> tuple[float, Matrix, Matrix, float, Vector]:
    """((n - 1) log gᵀP g + log det K + log 1ᵀK⁻¹1) / 2, and its gradient by each argument.

    K = linearᵀ linear + exp(-|curved - curved'|² / 2) + nugget I, with a row for each feature.
    This is the restricted likelihood of `GPFit`, up to a constant, written for a sampler's speed.
    The gradient by K is W / 2, with W = P - a aᵀ (n - 1) / gᵀa, a = P g and P as in `Kriging`.
    """
    n, smooth = len(g), numerics.loops.gaussian_gram(curved)
    matrix = blas.dgemm(1.0, linear.T, linear.T, 1.0, smooth.T, trans_b=1)
    matrix.T.flat[:: n + 1] += nugget
    factor, failed = lapack.dpotrf(matrix, lower=1, overwrite_a=1)
    if failed:
        return np.inf, 0 * linear, 0 * curved, 0.0, 0 * g
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    inverse_factor = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    ones, values = inverse_factor.sum(axis=1), inverse_factor @ g
    mean_precision = ones @ ones
    values -= ones * (ones @ values / mean_precision)
    squares = values @ values
    # W is K⁻¹ less the outer squares of these two rows: the mean's part of P, and the fit's.
    rows = np.array([ones / np.sqrt(mean_precision), values * np.sqrt((n - 1) / squares)])
    rows, inverse = rows @ inverse_factor, inverse_factor.T @ inverse_factor
    misfit = blas.dgemm(-1.0, rows.T, rows.T, 1.0, inverse.T, 0, 1, 1)
    smooth *= misfit.T
    return (
        ((n - 1) * np.log(squares) + log_determinant + np.log(mean_precision)) / 2,
        linear @ misfit,
        curved @ smooth - curved * smooth.sum(axis=0),
        misfit.trace() / 2,
        rows[1] * np.sqrt((n - 1) / squares),
    )
