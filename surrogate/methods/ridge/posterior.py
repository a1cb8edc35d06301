"""What the uncertainty of a ridge's directions adds to its posterior."""

from collections.abc import Callable

import numpy as np
import scipy

from surrogate.arrays import Matrix
from surrogate.inputs import Inputs, Scaling
from surrogate.validation.linear_posterior import LinearPosterior


def direction_posterior(
    inputs: Inputs,
    scaling: Scaling,
    projection: Matrix,
    link_gradient: Callable[[Matrix], Matrix],
    variance: Matrix,
) -> LinearPosterior:
    """To first order, an error in the directions adds ∇g(u)ᵀ Δ w to the ridge g(u).

    u is `projection` (k, d) times `scaling(x)`, and w holds the d - k uncorrelated coordinates
    that u does not depend on, over √(d - k). A fit keeps only the `variance` V (k, k) of Δ w at a
    random point, so each column of Δ is taken to be an independent N(0, V). That gives
    C(x, y) = ∇g(x)ᵀ V ∇g(y) w(x)·w(y).
    """
    factor = np.eye(inputs.dimension) if inputs.copula_factor is None else inputs.copula_factor
    across = scipy.linalg.null_space(projection @ factor)
    to_w = np.linalg.solve(factor.T, across) / np.sqrt(max(across.shape[1], 1))
    sizes, axes = np.linalg.eigh(variance)

    def features(x: Matrix) -> Matrix:
        z = scaling(x)
        slopes = link_gradient(z @ projection.T) @ axes * np.sqrt(np.maximum(sizes, 0))
        return np.asarray(slopes[:, :, None] * (z @ to_w)[:, None]).reshape(len(x), count)

    count = len(projection) * across.shape[1]
    return LinearPosterior(features, np.zeros(count), scipy.sparse.eye_array(count))
