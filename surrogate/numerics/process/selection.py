"""Choosing the points that most reduce a Gaussian process's error."""

import numpy as np

from surrogate.arrays import Integers, Vector
from surrogate.numerics.process.posterior import JITTER, Posterior, Projection


def most_informative(
    posterior: Posterior, at: Projection, squared_error: Vector, pending: int, count: int
) -> Integers:
    """Greedily, the `count` candidates that cut the most from the total of `squared_error`.

    The points of `at` are, in order: one for each squared error, `pending` points that are
    already being run, and the candidates. A run at c takes the share C(x, c)^2 / (C(x, x) C(c, c))
    of the error at x, with C the posterior covariance and white added to C(c, c). Returns
    positions among the candidates.
    """
    kernel, m = posterior.kernel, len(squared_error)
    features, explained, unknown = at.features[m:], at.explained[m:], at.unknown_mean[m:]
    cross = kernel.covariance(at.features[:m], features) - at.explained[:m] @ explained.T
    cross += np.outer(at.unknown_mean[:m], unknown)
    cross *= np.sqrt(squared_error / at.variance[:m])[:, None]
    floor = kernel.white(features) + 10 * JITTER * kernel.variance(features)
    variance = at.variance[m:].copy()
    taken = np.zeros((pending + count, len(features)))  # rows of a pivoted Cholesky factor
    chosen: list[int] = []
    for step in range(pending + count):
        pick = step
        if step >= pending:
            gain = np.einsum("ij,ij->j", cross, cross) / (variance + floor)
            gain[chosen] = -1
            pick = int(np.argmax(gain))
        chosen.append(pick)
        row = kernel.covariance(features[pick : pick + 1], features)[0] + unknown * unknown[pick]
        row -= explained @ explained[pick] + taken[:step, pick] @ taken[:step]
        sd = np.sqrt(variance[pick] + floor[pick])
        # Rounding must not take more than all of a variance.
        taken[step] = np.clip(row / sd, -np.sqrt(variance), np.sqrt(variance))
        variance = np.maximum(variance - taken[step] ** 2, 0)
        cross -= np.outer(cross[:, pick] / sd, taken[step])
    return np.array(chosen[pending:]) - pending
