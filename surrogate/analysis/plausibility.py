"""How unlikely a point is, all its inputs taken together.

An input's normal score is z = Φ⁻¹(F(x)). Under a Gaussian copula with correlation R, the squared
Mahalanobis distance zᵀR⁻¹z of k scores follows χ² with k degrees of freedom, so the points within
a distance are the scores' highest-density region of a known mass.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.inputs import Inputs, Tabulated

# Scores are interpolated between these, so that exported C can find them for any distribution.
_KNOTS = np.linspace(-7, 7, 141)
_INTERPOLATION_VARIANCE = 0.02**2  # at this spacing a score is off by under 0.01
_END_SCORE = 2.33  # at a bound the score is infinite, so the last 1% before it counts as one place
_TAIL = 0.1  # a bound this share of the range beyond the 0.1% quantile is only the end of a tail


@dataclass(frozen=True, eq=False)
class Plausibility:
    """The distance over the `columns` that have a tail or a correlation; discrete ones first.

    `step_variance` is allowed for where a correlated discrete input's score lies within its step.
    """

    inputs: Inputs
    step_variance: float

    @cached_property
    def columns(self) -> Integers:
        counted = self.inputs.correlated | (self._thins_out | ~self._has_end).any(axis=0)
        order = np.argsort(~self.inputs.discrete, kind="stable")
        return order[counted[order]]

    @cached_property
    def tables(self) -> list[tuple[Integers, Vector, Vector]]:
        """For each distribution: its places in `columns`, some of its values, and their scores."""
        places: dict[int, list[int]] = {}
        for place, column in enumerate(self.columns):
            places.setdefault(id(self.inputs.marginals[column]), []).append(place)
        tables, probabilities = [], scipy.special.ndtr(_KNOTS)
        for group in places.values():
            marginal = self.inputs.marginals[self.columns[group[0]]]
            values = np.unique(marginal.quantile(probabilities))
            values = values[np.isfinite(values)]
            scores = scipy.special.ndtri(np.clip(marginal.cdf(values), *probabilities[[0, -1]]))
            tables.append((np.array(group), values, scores))
        return tables

    @cached_property
    def caps(self) -> Matrix:
        """Limits (2, k) on the scores, so that a bound is not itself held against a point."""
        cap = np.where(self.inputs.correlated | self._thins_out, _END_SCORE, 0.0)
        return (np.where(self._has_end, cap, np.inf) * [[-1], [1]])[:, self.columns]

    @cached_property
    def factor(self) -> Matrix | None:
        """The lower Cholesky factor (k, k) of the scores' covariance; None if it is I."""
        if (correlation := self.inputs.correlation) is None:
            return None
        added = np.where(self.inputs.discrete, self.step_variance, _INTERPOLATION_VARIANCE)
        covariance = correlation + np.diag(added * self.inputs.correlated)
        return np.asarray(np.linalg.cholesky(covariance[np.ix_(self.columns, self.columns)]))

    @cached_property
    def whitening(self) -> Matrix | None:
        return None if self.factor is None else np.tril(np.linalg.inv(self.factor))

    def limit(self, left_out: float) -> float:
        """The squared distance that a fair sample passes with at most this probability."""
        return float(scipy.special.chdtri(max(len(self.columns), 1), left_out))

    def scores(self, x: Matrix) -> Matrix:
        """(n, k), from points (n, d)."""
        x, (normal, means, sds) = x[:, self.columns], (a[self.columns] for a in self.inputs.normal)
        z = np.clip((x - means) / np.where(normal, sds, 1), _KNOTS[0], _KNOTS[-1])
        for places, values, scores in self._curved:
            z[:, places] = np.interp(x[:, places], values, scores)
        return z

    def values(self, z: Matrix) -> Matrix:
        """The inverse of `scores`, for `columns` alone."""
        _, means, sds = self.inputs.normal
        x: Matrix = means[self.columns] + sds[self.columns] * np.clip(z, _KNOTS[0], _KNOTS[-1])
        for places, values, scores in self._curved:
            x[:, places] = np.interp(z[:, places], scores, values)
        return x

    def whitened(self, z: Matrix) -> Matrix:
        return z if self.whitening is None else z @ self.whitening.T

    def squared_distance(self, x: Matrix) -> Vector:
        """The lesser of those with and without `caps`, which can break a close correlation."""
        z = self.scores(x)
        both = [self.whitened(each) for each in (z, np.clip(z, *self.caps))]
        return np.asarray(np.minimum(*(np.einsum("ij,ij->i", w, w) for w in both)))

    def inner_box(self, squared_distance: float) -> Matrix:
        """Limits (2, d) within which no point passes this distance."""
        count = len(self.columns)
        gains = np.ones(count) if self.whitening is None else np.abs(self.whitening).sum(axis=1)
        score = np.sqrt(squared_distance / (gains @ gains))
        box = np.outer([-np.inf, np.inf], np.ones(self.inputs.dimension))
        box[:, self.columns] = self.values(np.outer([-score, score], np.ones(count)))
        return box

    @cached_property
    def _curved(self) -> list[tuple[Integers, Vector, Vector]]:
        """The tables of all but normal columns, of which a random field brings thousands."""
        return [
            table for table in self.tables if not self.inputs.normal[0][self.columns[table[0][0]]]
        ]

    @cached_property
    def _thins_out(self) -> Mask:
        """(2, d) where a table's column ends for lack of rows, at under half its mean density."""
        low, lower, upper, high = self.inputs.scaling(self.inputs.quantiles_at([0, 0.05, 0.95, 1]))
        tabulated = [isinstance(marginal, Tabulated) for marginal in self.inputs.marginals]
        return np.asarray((np.array([lower - low, high - upper]) > 0.1 * (high - low)) & tabulated)

    @cached_property
    def _has_end(self) -> Mask:
        """(2, d) whether the distribution comes up to a bound below, and above."""
        inputs = self.inputs
        with np.errstate(divide="ignore"):
            bounds = inputs.scaling(inputs.bounds)
        inner = inputs.scaling(inputs.quantiles_at([0.001, 0.999]))
        return np.asarray(np.abs(bounds - inner) <= _TAIL * np.ptp(inner, axis=0))
