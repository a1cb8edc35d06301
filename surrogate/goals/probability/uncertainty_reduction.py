"""Stepwise uncertainty reduction: the runs that would tell most about a probability.

See Bect, Ginsbourger, Li, Picheny and Vazquez (2012), and for rare events Bect, Li and Vazquez
(2017).
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from surrogate.analysis.rare_event import EventSample
from surrogate.arrays import Mask, Matrix, Vector
from surrogate.contracts.posterior import Posterior
from surrogate.numerics.importance import k_means

_CANDIDATES = 128
_CLUSTERS = 6
#: Candidates are doubtful points, moved by these shares of the way to their cluster's centre. A
#: run near the centre tells of all of them, and one farther out tells more of the slopes.
_PULLS = (0.0, 0.0, 0.5, 0.8, -0.4)
_MOST_SOURCES = 3  # of an array output's components, those that add the most doubt
_MOST_PENDING = 256
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def most_informative(
    sample: EventSample,
    boldness: float,
    usable: Callable[[Matrix], Mask],
    pending: Matrix,
    count: int,
    rng: Generator,
) -> Matrix:
    """In turn, up to `count` points whose runs could move the probability's logarithm most.

    The emulator's standard errors are divided by `boldness`. Above 1, that favours the edge of the
    predicted event or, if none is predicted, the points that come closest. Below 1, it favours
    places where the emulator may be too sure. Points that are `pending` count as run.
    """
    scores = boldness * sample.standardised[0]
    if boldness > 1:
        scores = scores - min(scores.max(), 0)
    rows, weights = sample.doubtful(scores)
    if not len(rows) or count <= 0:
        return pending[:0]
    candidates = sample.space.points(_candidates(sample.u[rows], _CANDIDATES + 2 * count, rng))
    candidates, pending = candidates[usable(candidates)], pending[-_MOST_PENDING:]
    options, shares = np.vstack([pending, candidates]), sample.standardised[1][rows]
    leading = np.argsort(-shares.sum(axis=0))[:_MOST_SOURCES]
    shares = shares[:, leading] / np.maximum(shares[:, leading].sum(axis=1, keepdims=True), 1e-12)
    if not len(candidates) or not shares.any():
        return pending[:0]
    sources = [_Source(sample.event.joint.posteriors[k], sample.x[rows], options) for k in leading]
    doubted = float(weights @ ndtr(scores[rows]))
    settled = max(float(sample.weights @ ndtr(scores)) - doubted, 1e-3 * doubted)
    chosen: list[int] = []
    for pick in range(len(pending) + min(count, len(candidates))):
        if pick >= len(pending):
            left = np.einsum("ik,ki->i", shares, [each.variance_left for each in sources])
            correlation = np.einsum("ik,kij->ij", shares, [each.correlation for each in sources])
            gain = _gain(scores[rows] / np.sqrt(left + 1e-12), weights, settled, correlation)
            gain[chosen] = -1
            pick = int(np.argmax(gain))
        chosen.append(pick)
        for each in sources:
            each.observe(pick)
    return options[chosen[len(pending) :]]


def _candidates(u: Matrix, count: int, rng: Generator) -> Matrix:
    cluster, picked = k_means(u, _CLUSTERS, rng), rng.permutation(len(u))[:count]
    centres = np.array([u[cluster == k].mean(axis=0) for k in cluster[picked]])
    return np.asarray(u[picked] + rng.choice(_PULLS, (len(picked), 1)) * (centres - u[picked]))


def _gain(scores: Vector, weights: Vector, settled: float, correlation: Matrix) -> Vector:
    """Var log(settled + Σ weight Φ((score + ρ z) / √(1 - ρ²))) for each column of ρ.

    The sum is the expected probability once a run, whose correlation with each point is ρ, has
    come out z standard errors from its prediction.
    """
    correlation = np.clip(correlation, -0.995, 0.995)
    rest = np.sqrt(1 - correlation**2)
    base, slope = scores[:, None] / rest, correlation / rest
    after = np.log(settled + np.array([weights @ ndtr(base + z * slope) for z in _NODES]) + 1e-300)
    return np.asarray(_WEIGHTS @ (after - _WEIGHTS @ after) ** 2)


class _Source:
    """One posterior at the points `x` and the `options`, scaled to a variance of 1 at first."""

    def __init__(self, posterior: Posterior, x: Matrix, options: Matrix) -> None:
        both, self._count = np.vstack([x, options]), len(x)
        sd = np.sqrt(np.maximum(posterior.variance(both), 1e-300))
        own = sd[len(x) :]
        self._covariance = posterior.covariance(both, options) / sd[:, None] / own
        self._nugget = posterior.nugget(options) / own**2 + 1e-9
        self._variance = np.ones(len(both))

    @property
    def variance_left(self) -> Vector:
        return self._variance[: self._count]

    @property
    def correlation(self) -> Matrix:
        """Between each point and a run at each option."""
        total = self._variance[self._count :] + self._nugget
        return self._covariance[: self._count] / np.sqrt(np.outer(self.variance_left, total))

    def observe(self, option: int) -> None:
        total = self._variance[self._count + option] + self._nugget[option]
        limit = np.sqrt(self._variance)  # rounding must not take more than all of a variance
        column = np.clip(self._covariance[:, option] / np.sqrt(total), -limit, limit)
        self._covariance -= np.outer(column, column[self._count :])
        self._variance = np.maximum(self._variance - column**2, 1e-12)
