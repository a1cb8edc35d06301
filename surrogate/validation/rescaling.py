"""A method's own posterior, made to agree with the error that its model states."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.model import FittedModel, Guide
from surrogate.contracts.posterior import Posterior, SamplePaths


@dataclass(frozen=True, eq=False)
class Rescaled(Posterior):
    """The correlations of `raw`, about the prediction of `model` and with its standard errors.

    C(x, y) = s(x) C_raw(x, y) s(y), where s is the stated standard error over the raw one. So every
    correction to the error reaches intervals, statistics and designs alike.
    """

    raw: Posterior
    model: FittedModel | Guide

    def mean(self, x: Matrix) -> Vector:
        return self.model.predict(x)

    def variance(self, x: Matrix) -> Vector:
        return self.model.standard_error(x) ** 2

    def covariance(self, x: Matrix, other: Matrix) -> Matrix:
        return self.raw.covariance(x, other) * np.outer(self._scale(x), self._scale(other))

    def nugget(self, x: Matrix) -> Vector:
        return self.raw.nugget(x) * self._scale(x) ** 2

    def sample_paths(self, draws: int, rng: Generator) -> SamplePaths:
        raw_paths = self.raw.sample_paths(draws, rng)

        def paths(x: Matrix) -> Matrix:
            errors = raw_paths(x) - self.raw.mean(x)[:, None]
            return self.mean(x)[:, None] + self._scale(x)[:, None] * errors

        return paths

    def _scale(self, x: Matrix) -> Vector:
        stated, raw = self.model.standard_error(x), np.sqrt(self.raw.variance(x))
        return np.divide(stated, raw, out=np.zeros(len(x)), where=raw > 0)
