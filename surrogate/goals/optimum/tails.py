"""A quantile or a probability as a smooth function of the design, from one sample of its tail."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp, ndtri

from surrogate.analysis.rare_event import PARTICLES, POINTS, thinned
from surrogate.analysis.response import sobol_engine
from surrogate.arrays import Array, Matrix, Vector
from surrogate.numerics.importance import NormalMixture
from surrogate.numerics.subset_simulation import subset_simulation

_KEPT = 24  # points on the edge of the tail, enough to tell its main regions apart
_BAND = 0.4  # of the tail's probability, on each side of its edge, in which those points lie
_RAREST = 1e-10


@dataclass(frozen=True, eq=False)
class TailEdge:
    """A function of standard normal variables is above `quantile` with probability `share`.

    The points `u` lie along that edge, where the function has the values `at_edge`. Beyond it, the
    probability falls by a factor of e for each `decay` of the function.
    """

    share: float
    quantile: float
    decay: float
    u: Matrix
    at_edge: Vector

    @classmethod
    def of(
        cls,
        function: Callable[[Matrix], Vector],
        dimension: int,
        share: float | None,
        rng: Generator,
    ) -> TailEdge:
        """For a `share` of at most a half or, with None, for about where the function is 0."""
        start = rng.standard_normal((PARTICLES, dimension))
        target, rarest = (0.0, _RAREST) if share is None else (np.inf, share)
        subset = subset_simulation(function, start, rng, target, rarest)
        share = share or min(subset.probability, 0.5)
        proposal = NormalMixture.around([subset.points], rng)
        u = proposal.from_unit_cube(sobol_engine(dimension + 1, 0).random(POINTS))
        values = function(u)
        order = np.argsort(-values)
        u, values, weights = u[order], values[order], proposal.importance(u[order]) / POINTS
        beyond = np.cumsum(weights) - weights / 2
        inner, quantile, outer = np.interp(share * np.exp([-0.5, 0, 0.5]), beyond, values)
        near = np.abs(beyond - share) <= max(_BAND * share, np.abs(beyond - share).min())
        rows = thinned(weights * near, _KEPT)[0]
        decay = max(inner - outer, 1e-9 * np.ptp(values), 1e-12 * abs(quantile), 1e-100)
        return cls(share, float(quantile), float(decay), u[rows], values[rows])

    def moved(self, values: Array) -> Array:
        """The quantile (...) if the function had these values (points, ...) at `u`.

        Each point stands for an equal part of the tail, which grows exponentially as it rises.
        """
        rise = (values.T - self.at_edge).T / self.decay
        return np.asarray(self.quantile + self.decay * logsumexp(rise, axis=0, b=1 / len(rise)))

    def score(self, values: Array) -> Array:
        """Φ⁻¹ of the probability that the function is then above 0. Exact at the edge's share."""
        slope = np.diff(ndtri(self.share * np.exp([-0.5, 0.5]))).item() / self.decay
        return np.asarray(ndtri(self.share) + slope * self.moved(values))
