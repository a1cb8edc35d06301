"""Quantiles of an output, and the probability that it passes a threshold."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surrogate.analysis.estimate import REACH, Estimate, carried_over
from surrogate.analysis.formula_statistics import ALONE, FormulaStatistics
from surrogate.analysis.model_error import ANCHORS, ModelError
from surrogate.analysis.rare_event import TAIL_ALLOWANCE
from surrogate.analysis.response import BLOCK_ENTRIES, BLOCKS, FRESH, Response, variance_of_mean
from surrogate.arrays import Array, Matrix, Vector
from surrogate.errors import InputError

DRAWS = 24  # of the model's error
RARE = 0.01  # a tail that is left to the sampler of rare events
FEW_VALUES = 8  # of an output, each of which can have that sampler to itself
PILOT = 2**11  # points that show whether an event is rare
ENOUGH_IN_TAIL = 100  # points beyond a quantile or threshold, below which the sample is enlarged

# From sample values (t, n) of the output's values in a slice, to m statistics (m, t) of each.
Statistic = Callable[[Matrix, slice], Matrix]


class OutputDistribution:
    """The distribution of the noise-free output, from a sample that grows for a rare event."""

    def __init__(self, response: Response) -> None:
        self.response = response
        self._samples: dict[int, ModelError] = {}
        self._logarithm = None
        if response.logarithm:
            self._logarithm = OutputDistribution(response.logarithm[0]), response.logarithm[1]

    def sample(self, large: bool = False) -> ModelError:
        response = self.response
        extra = 8 * ANCHORS + 30 * response.size
        seconds, least, most = (8, 2**12, 2**20) if large else (1, 2**11, 2**15)
        count = response.affordable(seconds, least, most, extra)
        if count not in self._samples:
            self._samples[count] = ModelError.sampled(response, count)
        return self._samples[count]

    def quantile(self, q: ArrayLike) -> Any:
        """An estimate of shape (*q's shape, *output shape)."""
        if self._logarithm:
            distribution, scale = self._logarithm
            return carried_over(distribution.quantile(q), scale.inverse)
        levels = checked_levels(q)
        tail = float(min(levels.min(), 1 - levels.max()))
        if tail < RARE and self._one_by_one:
            alone = FormulaStatistics.of_output(self.response)
            found = [[alone.quantile(y, at) for y in self._names] for at in levels.ravel().tolist()]
            return self.response.shaped(*(a.reshape(*levels.shape, -1) for a in unzipped(found)))
        sample = self.sample(large=tail * len(self.sample().scores) < ENOUGH_IN_TAIL)
        if tail * len(sample.scores) < 2:
            raise InputError(
                f"A tail of {tail:.2g} is too rare for the {len(sample.scores):,} points that "
                "this model is sampled at. Ask about one of its values with a formula, such as "
                '"y[0]" or "max(y)".'
            )
        value, reach = _with_reach(sample, lambda values, _: _quantiles(values, levels.ravel()))
        parts = value, value - reach, value + reach
        return self.response.shaped(*(part.reshape(*levels.shape, -1) for part in parts))

    def bands(self, levels: list[float]) -> Matrix:
        """Quantiles (levels, size) without their intervals, for a figure."""
        at, scores = np.array(levels), self.sample().scores
        return _over_values(self.response, lambda values, _: _quantiles(values, at), scores)

    def probability(self, above: ArrayLike | None, below: ArrayLike | None) -> Any:
        """Of lying above `above` and below `below`, for each of the output's values."""
        if above is None and below is None:
            raise InputError('Give a threshold or an event: probability(above=3), or ("y > 3").')
        floor, ceiling = self._limit("above", above, -np.inf), self._limit("below", below, np.inf)
        if above is not None and below is not None and np.any(floor >= ceiling):
            raise InputError(
                f"No value is both above {above} and below {below}. For the chance of being "
                "outside a range, ask for each side and add them."
            )
        if self._logarithm:
            distribution, scale = self._logarithm
            ends = (np.where(np.isinf(end), end, scale(end)) for end in (floor, ceiling))
            return distribution._within(*ends)
        return self._within(floor, ceiling)

    def _within(self, floor: Vector, ceiling: Vector) -> Any:
        response = self.response

        def share(values: Matrix, where: slice) -> Matrix:
            inside = (values > floor[where, None]) & (values < ceiling[where, None])
            return np.asarray(np.count_nonzero(inside, axis=1)[None] / values.shape[1])

        if self._one_by_one:
            pilot = np.vstack([response.scores(x) for x in response.sample(PILOT, FRESH)])
            rough = _over_values(response, share, pilot)
            if np.minimum(rough, 1 - rough).min() < RARE:
                alone = FormulaStatistics.of_output(response)
                events = map(_between, self._names, floor.tolist(), ceiling.tolist(), strict=True)
                return response.shaped(*unzipped([alone.probability(each) for each in events]))
        sample = self.sample()
        value, reach = _with_reach(sample, share)
        rare = np.minimum(value, 1 - value).max() * len(sample.scores) < ENOUGH_IN_TAIL
        if rare and not self.response.output.constant:
            sample = self.sample(large=True)
            value, reach = _with_reach(sample, share)
        # An event that n points all miss may still have a probability of -log(0.05) / n.
        chance, reach = value[0], np.maximum(reach[0], 3 / len(sample.scores))
        # A tail steepens inwards, so a shift of the output moves its share further that way.
        extra = reach**2 / np.maximum(np.minimum(chance, 1 - chance), reach)
        low, high = chance - reach - extra * chance, chance + reach + extra * (1 - chance)
        return self.response.shaped(chance, np.maximum(low, 0), np.minimum(high, 1))

    @property
    def _one_by_one(self) -> bool:
        return self.response.size <= FEW_VALUES and not self.response.output.constant

    @property
    def _names(self) -> list[str]:
        """Of the output's values, in `FormulaStatistics.of_output`."""
        indices = np.ndindex(self.response.output.shape)
        return [f"`{ALONE}`{list(index) or ''}" for index in indices]

    def _limit(self, name: str, given: ArrayLike | None, default: float) -> Vector:
        limit = _numbers(name, default if given is None else given)
        shape = self.response.output.shape
        if limit.shape not in ((), shape):
            wanted = f"a number or an array of shape {shape}" if shape else "one number"
            raise InputError(f"{name} must be {wanted}, and has shape {limit.shape}.")
        return np.broadcast_to(limit, shape).ravel()


def checked_levels(q: ArrayLike) -> Array:
    levels = _numbers("A quantile", q)
    if not levels.size or not np.all((levels > 0) & (levels < 1)):
        raise InputError(f"A quantile must lie between 0 and 1, as 0.95 does, and is {q!r}.")
    return levels


def unzipped(found: Sequence[Estimate] | Sequence[Sequence[Estimate]]) -> Matrix:
    """The values, the lows and the highs (3, n)."""
    flat = [one for each in found for one in (each if isinstance(each, Sequence) else [each])]
    return np.array([(one, one.low, one.high) for one in flat]).T


def _between(name: str, floor: float, ceiling: float) -> str:
    ends = [(">", floor)] * (floor != -np.inf) + [("<", ceiling)] * (ceiling != np.inf)
    return " and ".join(f"{name} {op} {np.nan_to_num(end)}" for op, end in ends) or "0 < 1"


def _numbers(name: str, given: ArrayLike) -> Array:
    try:
        numbers = np.asarray(given, dtype=float)
    except TypeError, ValueError:
        numbers = np.array(np.nan)
    if np.isnan(numbers).any():
        raise InputError(f"{name} must be a number, and is {given!r}.")
    return numbers


def _quantiles(values: Matrix, levels: Vector) -> Matrix:
    # numpy's sort is vectorised, and several times faster than the partition in its `quantile`.
    return np.sort(values, axis=1)[:, (levels * values.shape[1]).astype(int)].T


def _with_reach(sample: ModelError, statistic: Statistic) -> tuple[Matrix, Matrix]:
    """A statistic (m, size), and the half-width of its interval.

    The model's part is how far the statistic moves when possible errors are added to the model.
    A long output affords that on only some of the points, which errs towards a wider interval.
    """
    response = sample.response
    rows = min(len(sample.scores), max(256, 2**26 // (DRAWS * response.size)))
    apply = partial(_over_values, response, statistic)
    value = apply(sample.scores)
    blocks = np.array([apply(block) for block in np.array_split(sample.scores, BLOCKS)])
    variance, unmoved = variance_of_mean(blocks), apply(sample.scores[:rows])
    for draw in range(DRAWS):
        variance += (TAIL_ALLOWANCE * (apply(sample.truth(draw, rows)) - unmoved)) ** 2 / DRAWS
    if not sample.safe.all():
        variance += (apply(sample.scores[sample.safe]) - value) ** 2
    return value, REACH * np.sqrt(variance)


def _over_values(response: Response, statistic: Statistic, scores: Matrix) -> Matrix:
    """A few values at a time, from `scores` along the first rows of the error's basis."""
    output, step = response.output, max(1, BLOCK_ENTRIES // len(scores))
    basis, parts = response.error_basis[: scores.shape[1]], []
    for where in (slice(start, start + step) for start in range(0, response.size, step)):
        values = np.dot(basis[:, where].T, scores.T)
        values += output.offset[where, None]
        parts.append(statistic(values, where))
    return np.hstack(parts)
