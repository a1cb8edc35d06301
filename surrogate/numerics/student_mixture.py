"""A mixture of Student's t distributions, and Markov steps that leave it unchanged."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Array, Integers, Matrix, Vector
from surrogate.numerics.importance import k_means

_EVENING = 0.3  # the power of a cluster's size in its weight, so that one with too few gets more
_TAILS = 8.0  # degrees of freedom, so that no particle is stranded in a tail
_MOST_CLUSTERS = 12
_OVERALL = 0.05  # the weight of a component that covers every cluster


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """Components with `weights` (k,), `means` (k, d) and Cholesky `factors` (k, d, d)."""

    weights: Vector
    means: Matrix
    factors: Array

    @classmethod
    def around(cls, points: Matrix, rng: Generator) -> StudentMixture:
        """With as many clusters as have the points to fit a covariance."""
        n, d = points.shape
        whole = cls._of(points, np.zeros(n, dtype=np.int64))
        if (count := min(n // (4 * d * d + 20), _MOST_CLUSTERS)) < 2:
            return whole
        first = cls._of(points, k_means(points @ whole._inverses[0].T, count, rng))
        return cls._of(points, first._terms(points)[0].argmax(axis=0))

    @classmethod
    def _of(cls, points: Matrix, cluster: Integers) -> StudentMixture:
        d, counts = points.shape[1], np.bincount(cluster)
        parts = [points[cluster == k] for k in np.flatnonzero(counts > 4 * d + 4)]
        parts = [points, *parts] if len(counts) > 1 else [points]
        weights = np.array([len(part) for part in parts], dtype=float)
        weights = weights**_EVENING
        weights[0] = _OVERALL * weights[1:].sum() or 1
        means = np.array([part.mean(axis=0) for part in parts])
        apart = [part - mean for part, mean in zip(parts, means, strict=True)]
        covariances = np.array([each.T @ each / len(each) for each in apart])
        covariances += np.eye(d) * (1e-11 * covariances[0].diagonal() + 1e-24)
        return cls(weights / weights.sum(), means, np.linalg.cholesky(covariances))

    def log_density(self, points: Matrix) -> Vector:
        terms, _, largest = self._terms(points)
        return np.asarray(largest + np.log(terms.sum(axis=0)))

    def sample(self, count: int, rng: Generator) -> Matrix:
        return self.steps(np.zeros((count, self.means.shape[1])), np.ones(count), rng)[0]

    def steps(self, points: Matrix, length: Vector, rng: Generator) -> tuple[Matrix, Vector]:
        """μ + √(1 - length²) (x - μ) + length s L ξ, with the log density at each x.

        These are Crank-Nicolson steps. The component and its scale s are drawn given x or, for a
        length of 1, afresh.
        """
        (n, d), fresh, (terms, squares, largest) = points.shape, length == 1, self._terms(points)
        odds = np.cumsum(np.where(fresh, self.weights[:, None], terms), axis=0)
        k = np.sum(odds[:-1] < odds[-1] * rng.random(n), axis=0)
        reach = _TAILS + ~fresh * squares[k, np.arange(n)]
        scale = length * np.sqrt(reach / rng.chisquare(_TAILS + d * ~fresh))
        noise = np.einsum("nij,nj->ni", self.factors[k], rng.standard_normal((n, d)))
        kept = np.sqrt(1 - length**2)[:, None] * (points - self.means[k])
        return self.means[k] + kept + scale[:, None] * noise, largest + np.log(terms.sum(axis=0))

    def _terms(self, points: Matrix) -> tuple[Matrix, Matrix, Vector]:
        """Each component's density (k, n) over the largest, its squared distance, and that log."""
        whitened = self._inverses @ (points.T - self.means[:, :, None])
        squares = np.einsum("kdn,kdn->kn", whitened, whitened)
        logs = self._heights[:, None] - (_TAILS + points.shape[1]) / 2 * np.log(_TAILS + squares)
        largest = logs.max(axis=0)
        return np.exp(np.maximum(logs - largest, -100)), squares, largest

    @cached_property
    def _inverses(self) -> Array:
        return np.linalg.inv(self.factors)

    @cached_property
    def _heights(self) -> Vector:
        d, volumes = self.means.shape[1], np.log(self.factors.diagonal(0, 1, 2)).sum(axis=1)
        constant = lgamma((_TAILS + d) / 2) - lgamma(_TAILS / 2) - d / 2 * np.log(np.pi)
        return np.asarray(np.log(self.weights) - volumes + constant + _TAILS / 2 * np.log(_TAILS))
