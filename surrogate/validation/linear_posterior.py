"""The posterior of a model that is linear in its coefficients, and sums of posteriors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.posterior import Posterior, SamplePaths
from surrogate.numerics.blocks import in_blocks

_BLOCK = 2**17  # numbers at a time, which stay in the processor's cache


@dataclass(frozen=True, eq=False)
class LinearPosterior(Posterior):
    """f(x) = φ(x)·c with c ~ N(`coefficients`, L Lᵀ), so that C(x, y) = φ(x)ᵀ L Lᵀ φ(y).

    `features` maps points (n, d) to φ (n, p), and `factor` (p, k) is L. A model that is only
    nearly linear gives its Jacobian as φ. `noise` is the standard deviation of one run.
    """

    features: Callable[[Matrix], Matrix]
    coefficients: Vector
    factor: Matrix
    noise: float = 0.0

    def mean(self, x: Matrix) -> Vector:
        return self._times(x, self.coefficients)

    def variance(self, x: Matrix) -> Vector:
        return self._in_blocks(x, lambda features: np.square(features @ self.factor).sum(axis=1))

    def covariance(self, x: Matrix, other: Matrix) -> Matrix:
        return self._times(x, self.factor) @ self._times(other, self.factor).T

    def nugget(self, x: Matrix) -> Vector:
        return np.full(len(x), self.noise**2)

    def sample_paths(self, draws: int, rng: Generator) -> SamplePaths:
        errors = self.factor @ rng.standard_normal((self.factor.shape[1], draws))
        drawn = self.coefficients[:, None] + errors
        return lambda x: self._times(x, drawn)

    def _times(self, x: Matrix, coefficients: Matrix) -> Matrix:
        return self._in_blocks(x, lambda features: features @ coefficients)

    def _in_blocks(self, x: Matrix, function: Callable[[Matrix], Matrix]) -> Matrix:
        rows = max(256, _BLOCK // (1 + len(self.coefficients)))
        return in_blocks(lambda block: function(self.features(block)), x, rows)


class IndependentSum(Posterior):
    """The sum of independent processes: their means, covariances, nuggets and paths add."""

    def __init__(self, *parts: Posterior) -> None:
        self.parts = parts

    def mean(self, x: Matrix) -> Vector:
        return np.asarray(sum(part.mean(x) for part in self.parts))

    def variance(self, x: Matrix) -> Vector:
        return np.asarray(sum(part.variance(x) for part in self.parts))

    def covariance(self, x: Matrix, other: Matrix) -> Matrix:
        return np.asarray(sum(part.covariance(x, other) for part in self.parts))

    def nugget(self, x: Matrix) -> Vector:
        return np.asarray(sum(part.nugget(x) for part in self.parts))

    def sample_paths(self, draws: int, rng: Generator) -> SamplePaths:
        each = [part.sample_paths(draws, rng) for part in self.parts]
        return lambda x: np.asarray(sum(paths(x) for paths in each))
