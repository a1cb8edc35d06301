"""Sobol indices with intervals: the shares of an output's variance that its inputs cause."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surrogate.analysis.control_variate import ControlVariate
from surrogate.analysis.estimate import REACH, estimate
from surrogate.analysis.expansion import ChaosExpansion
from surrogate.analysis.model_error import ModelError
from surrogate.analysis.pick_freeze import Group, PickFreeze
from surrogate.analysis.response import Response, variance_of_mean
from surrogate.arrays import Array, Vector
from surrogate.errors import InputError

type Parts = Callable[[Any, int], Array]

FINEST, COARSEST = 0.001, 0.01  # the range of the default accuracy
MOST_INDICES = 5_000_000
SECONDS = 5  # of work, roughly, after which an interval widens instead
UNEVEN = 16  # no input gets under 1/16 of another's points, lest a rare effect be missed


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """Indices of shape (groups, *output shape), or with `overall` one for all the values together.

    `accuracy` is the half-width that integration may add to an interval. By default it is a
    fraction of what the model's own error adds.
    """

    response: Response
    error: ModelError
    overall: bool = False
    accuracy: float | None = None

    def indices(self, groups: Sequence[Group]) -> tuple[Any, Any]:
        """First-order and total indices."""
        shares, scatter = self._shares(groups, self._source.parts)
        first, total = np.clip(shares, 0, 1)
        if not self.response.dependent:
            first = np.minimum(first, total)
        return (
            self._with_interval(first, scatter[0], total=False),
            self._with_interval(total, scatter[1], total=True),
        )

    def pairwise(self, pairs: Sequence[tuple[Group, Group]]) -> Any:
        """What two groups explain together, less what each does alone.

        Dependent inputs can explain the same variance twice, which makes this negative.
        """

        def parts(pair: tuple[Group, Group], count: int) -> Array:
            both, one, other = (self._source.parts(g, count) for g in (pair[0] + pair[1], *pair))
            return (both - one - other)[:1]

        shares, scatter = self._shares(pairs, parts)
        least = -1.0 if self.response.dependent else 0.0
        return self._with_interval(np.clip(shares[0], least, 1), scatter[0], False, least)

    @cached_property
    def _source(self) -> ChaosExpansion | ControlVariate | PickFreeze:
        response = self.response
        if exact := ChaosExpansion.of(response):
            return exact
        if response.dependent:
            return PickFreeze(response, response.scores)
        return ControlVariate(response)

    def _shares(self, items: Sequence[Any], parts: Parts) -> tuple[Array, Array]:
        """Shares of the variance (parts, items, values), and their squared integration errors."""
        if not self.overall and len(items) * self.response.size > MOST_INDICES:
            raise InputError(
                f"{len(items):,} indices for each of {self.response.size:,} values is above the "
                f"limit of {MOST_INDICES:,} in all. Pass overall=True for one index for the whole "
                "output."
            )
        counts = self._enough_points(items, parts)
        variances = {n: self._reduced(self._source.variance(n)) for n in set(counts)}
        found = [
            _ratio(self._reduced(parts(item, count)), variances[count])
            for item, count in zip(items, counts, strict=True)
        ]
        shares, scatter = np.transpose(found, (1, 2, 0, 3))
        return shares, scatter

    def _enough_points(self, items: Sequence[Any], parts: Parts) -> list[int]:
        """Doubles the points of each item until its integration error is small enough.

        That error is in proportion to the root of an input's total index, so the work goes to the
        few inputs that matter and hardly grows with the number of those that do not.
        """
        response, source = self.response, self._source
        if isinstance(source, ChaosExpansion):
            return [0] * len(items)
        components, columns = len(response.output.components), response.inputs.dimension
        cost = response.cost * (3 if response.dependent else 1.5)
        affordable = min(SECONDS * 1e9 / cost, 2**23 / components)
        most = np.clip(2**23 // columns, 256, 2**18)
        start = 1 << int(np.log2(np.clip(affordable / len(items) / 2, 32, 256)))
        counts, errors = np.full(len(items), start), np.zeros(len(items))
        stale = np.ones(len(items), dtype=bool)
        while stale.any():
            variances = {n: self._watched(source.variance(n)) for n in set(counts[stale].tolist())}
            for i in np.flatnonzero(stale).tolist():
                blocks = self._watched(parts(items[i], int(counts[i])))
                errors[i] = REACH * np.sqrt(_ratio(blocks, variances[counts[i]])[1].max())
            stale = (errors > max(self._goal, errors.max() / 2)) & (2 * counts <= most)
            stale |= counts * UNEVEN < counts.max()
            if counts.sum() + counts[stale].sum() > affordable:
                break
            counts[stale] *= 2
        return [int(count) for count in counts]

    @cached_property
    def _goal(self) -> float:
        variance = self.error.variance.sum()
        model = np.sqrt(self.error.along_output.sum() / variance) if variance > 0 else 0
        return self.accuracy or float(np.clip(REACH * model / 3, FINEST, COARSEST))

    def _watched(self, covariance: Array) -> Array:
        """The variances that must be accurate: each value's own, where their scales may differ."""
        if self.overall or self.response.output.compressed:
            return _trace(covariance)
        return np.diagonal(covariance, axis1=-2, axis2=-1)

    def _reduced(self, covariance: Array) -> Array:
        return _trace(covariance) if self.overall else self.response.each_value(covariance)

    def _with_interval(self, share: Array, scatter: Array, total: bool, least: float = 0) -> Any:
        """Adds the model's error e to the integration's `scatter`.

        An index S is |Πg|² / |g|² for a projection Π, so to first order e moves it by
        2 √(S (1 - S)) E[e ψ] / sd, with ψ of unit variance. To second order, e's own variance
        joins the whole. An input may own none of that, or 1 / d, or in a `total` index about √S,
        since what a model misses is mostly interaction among the inputs that matter.
        """
        response, error = self.response, self.error
        sizes = np.array([error.variance, error.along_output, error.mean_square])
        variance, along, square = sizes.sum(axis=1, keepdims=True) if self.overall else sizes
        # A value that compression left with only rounding to vary has no indices.
        varies = variance > (1e-24 * variance.max() if response.output.compressed else 0)
        varies &= not response.output.constant
        variance = np.where(varies, variance + square, np.nan)
        share = np.where(varies, share, np.nan)

        size, missed = np.abs(share), square / variance
        reach = REACH * np.sqrt(scatter + 4 * size * (1 - size) * along / variance)
        owned = np.maximum(np.sqrt(size) * total, 1 / response.inputs.dimension)
        low = np.maximum(share - np.hypot(reach, missed * size), least)
        high = np.minimum(share + np.hypot(reach, missed * (1 - size) * owned), 1)
        if self.overall:
            return estimate(share[:, 0], low[:, 0], high[:, 0])
        return response.shaped(share, low, high)


def _trace(covariance: Array) -> Array:
    return np.asarray(np.trace(covariance, axis1=-2, axis2=-1)[..., None])


def _ratio(parts: Array, variance: Array) -> tuple[Array, Vector]:
    """Shares (m, t) and their squared errors, from b blocks: parts (m, b, t), variance (b, t)."""
    whole = variance.mean(axis=0)
    whole = np.where(whole > 0, whole, 1.0)
    share = parts.mean(axis=1) / whole
    return share, variance_of_mean(((parts - share[:, None] * variance) / whole).swapaxes(0, 1))
