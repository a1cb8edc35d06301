"""A density for importance sampling, fitted to a sample of a rare part of the normal one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from surrogate.arrays import Integers, Matrix, Vector

_CLUSTERINGS = (1, 4, 16)  # few clusters are fitted better, and many follow more regions
_BROAD = 0.35  # of a cluster's weight has a variance of 1 or more, which bounds the weights' own
_PEAKS = 0.4  # the share of the design points
_DEFENSIVE = 0.08  # each, for the normal distribution itself and for one as wide as the sample


@dataclass(frozen=True, eq=False)
class NormalMixture:
    """Components with `weights` (k,), and `means` and `variances` (k, d)."""

    weights: Vector
    means: Matrix
    variances: Matrix

    @classmethod
    def around(cls, samples: Sequence[Matrix], rng: Generator) -> NormalMixture:
        """With an equal share for each sample. Rows that are alike must lie together."""
        parts = [_fitted(sample, rng) for sample in samples]
        d, spread = samples[0].shape[1], max(float(np.mean(samples[0] ** 2)), 1.0)
        weights = [part.weights * (1 - 2 * _DEFENSIVE) / len(parts) for part in parts]
        return cls(
            np.concatenate([*weights, [_DEFENSIVE] * 2]),
            np.vstack([*(part.means for part in parts), np.zeros((2, d))]),
            np.vstack([*(part.variances for part in parts), np.outer([1, spread], np.ones(d))]),
        )

    def with_peaks(self, peaks: Matrix) -> NormalMixture:
        """With more components at design points, weighted by the roots of their probabilities."""
        if not len(peaks):
            return self
        shares = np.sqrt(ndtr(-np.linalg.norm(peaks, axis=1).clip(0, 30)))
        return NormalMixture(
            np.append((1 - _PEAKS) * self.weights, _PEAKS * shares / shares.sum()),
            np.vstack([self.means, peaks]),
            np.vstack([self.variances, np.ones(peaks.shape)]),
        )

    def from_unit_cube(self, cube: Matrix) -> Matrix:
        """Points (n, d) from uniform ones (n, 1 + d)."""
        k = np.searchsorted(np.cumsum(self.weights)[:-1], cube[:, 0])
        normal = ndtri(np.clip(cube[:, 1:], 1e-12, 1 - 1e-12))
        return np.asarray(self.means[k] + np.sqrt(self.variances)[k] * normal)

    def importance(self, u: Matrix) -> Vector:
        """The standard normal density over the mixture's."""
        with np.errstate(over="ignore"):
            return np.asarray(1 / (np.exp(self.log_ratios(u)) @ self.weights))

    def log_ratios(self, u: Matrix) -> Matrix:
        """(n, k) the logarithm of each component's density over the standard normal one."""
        precision = 1 / self.variances
        constant = np.sum(self.means**2 * precision + np.log(self.variances), axis=1)
        return np.asarray(
            u @ (self.means * precision).T - (u**2 @ (precision - 1).T + constant) / 2
        )


def _fitted(sample: Matrix, rng: Generator) -> NormalMixture:
    """Clusters of one half of the sample, with the weights that best explain the other half."""
    first, second = np.array_split(sample, 2)
    means, variances = [], []
    for count in _CLUSTERINGS:
        cluster = k_means(first, count, rng)
        for members in (first[cluster == k] for k in np.unique(cluster)):
            # A variance within two standard errors of 1, from so few chains, is taken to be 1.
            log_variance = np.log(members.var(axis=0) + 4 / (len(members) + 4))
            doubt = 2 * np.sqrt(6 / len(members))
            means.append(members.mean(axis=0))
            variances.append(np.exp(np.where(np.abs(log_variance) > doubt, log_variance, 0)))
    weights = np.full(len(means), 1 / len(means))
    logs = NormalMixture(weights, np.array(means), np.array(variances)).log_ratios(second)
    likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
    for _ in range(15):  # expectation-maximisation
        weights = weights * (likelihood.T @ (1 / (likelihood @ weights))) / len(second)
    weights = 0.9 * weights + 0.1 / len(weights)
    return NormalMixture(
        np.append((1 - _BROAD) * weights, _BROAD * weights),
        np.vstack([means, means]),
        np.vstack([variances, np.maximum(variances, 1)]),
    )


def k_means(points: Matrix, count: int, rng: Generator) -> Integers:
    """Each point's cluster, by Lloyd's algorithm from centres that start far apart."""
    centres, nearest = points[:0], np.full(len(points), 1e300)
    for _ in range(count):
        chosen = points[np.argmax(nearest / rng.exponential(size=len(points)).clip(1e-3))]
        centres = np.vstack([centres, chosen])
        nearest = np.minimum(nearest, np.sum((points - chosen) ** 2, axis=1))
    for _ in range(5):
        cluster = np.argmin(np.sum(centres**2, axis=1) - 2 * points @ centres.T, axis=1)
        member = cluster == np.unique(cluster)[:, None]
        centres = member @ points / member.sum(axis=1, keepdims=True)
    return np.asarray(cluster)
