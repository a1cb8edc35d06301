"""Cholesky factors for conditioning normal variables: on all at once, or on one at a time."""

import numpy as np
from scipy.linalg import lapack

from surrogate.arrays import Matrix, Vector


def jittered_cholesky(matrix: Matrix, nugget: Vector, jitter: float) -> Matrix:
    """The lower factor of `matrix`, whose diagonal gains `nugget` and a share `jitter` of itself.

    The share grows until the matrix can be factored. The diagonal is changed in place.
    """
    diagonal = matrix.diagonal().copy()
    while True:
        matrix.flat[:: len(matrix) + 1] = diagonal * (1 + jitter) + nugget
        factor, failed = lapack.dpotrf(matrix, lower=1, clean=1)
        if not failed or jitter > 1:
            return np.asarray(factor)
        jitter *= 100


class PivotedCholesky:
    """The `variance` left to m variables as some are observed, each with its `nugget` added."""

    def __init__(self, variance: Vector, nugget: Vector) -> None:
        self.variance, self.nugget = variance, nugget
        self._rows = np.empty((0, len(variance)))

    def observe(self, index: int, covariance: Vector) -> Vector:
        """The factor's next row, from the `covariance` (m,) with `index` before any observation."""
        row, limit = covariance - self._rows[:, index] @ self._rows, np.sqrt(self.variance)
        # Rounding must not take more than all of a variance.
        row = np.clip(row / np.sqrt(self.variance[index] + self.nugget[index]), -limit, limit)
        self._rows = np.vstack([self._rows, row])
        self.variance = np.maximum(self.variance - row**2, 0)
        return np.asarray(row)
