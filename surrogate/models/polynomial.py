"""Weighted least squares in polynomials that are orthonormal for the inputs' distributions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surrogate.errors import TooFewRunsError, whole_number
from surrogate.inputs import Inputs
from surrogate.models.base import FitContext, Model, Observations
from surrogate.models.polynomial_error import Candidate, Sample
from surrogate.models.polynomial_fitted import FittedPolynomial
from surrogate.models.polynomial_search import (
    SparseSearch,
    best,
    best_degree,
    given_degree,
    problem,
    solved,
)
from surrogate.numerics.basis import constant_basis

FEWEST_POINTS = 4
MOST_DEGREE = 200
MOST_TERMS = 5000  # of a full polynomial; a degree with more is fitted sparsely
SEARCH_AGAIN = 1.2  # an update chooses its terms anew once the runs have grown by this factor


@dataclass(frozen=True)
class Polynomial(Model):
    """All terms up to a total `degree`, or a sparse choice of them if they outnumber the runs.

    With no degree, cross-validation chooses among full polynomials of each degree, a damped one,
    and a sparse one with a degree of its own in each input.
    """

    degree: int | None = None

    def __post_init__(self) -> None:
        if self.degree is not None:
            object.__setattr__(self, "degree", whole_number("degree", self.degree, 1, MOST_DEGREE))

    def check(self, inputs: Inputs, points: int) -> None:
        needed = _fewest_points(inputs)
        if points < needed:
            raise TooFewRunsError(
                f"A polynomial and its error need runs at {needed} different points or more, "
                f"and there are {points}. Raise the budget."
            )

    def fit(self, data: Observations, context: FitContext) -> FittedPolynomial:
        self.check(data.inputs, len(data.y))
        sample = Sample.of(data)
        fitted = self._updated(sample, context)
        if fitted is None:
            fitted = self._search(sample, context).fitted(context.seed)
        if fitted.noise and np.ptp(data.count):
            return _same_terms(sample.weighted_for(fitted), fitted, context) or fitted
        return fitted

    def _updated(self, sample: Sample, context: FitContext) -> FittedPolynomial | None:
        """The last fit's terms with new coefficients, while they can be expected to serve."""
        previous = context.previous
        if context.effort == "thorough" or not isinstance(previous, FittedPolynomial):
            return None
        if context.effort == "reuse":
            return _same_terms(sample, previous, context)
        if not previous.searched <= len(sample.share) < SEARCH_AGAIN * previous.searched:
            return None
        fitted = _same_terms(sample, previous, context)
        return fitted if fitted and fitted.error <= 2 * previous.error + 1e-12 else None

    def _search(self, sample: Sample, context: FitContext) -> Candidate:
        points, full = len(sample.share), None
        if self.degree is not None:
            factors = constant_basis(sample.data.inputs, self.degree)
            if factors.sizes(self.degree)[-1] <= min(points - 1, MOST_TERMS):
                full = given_degree(sample, factors.complete(self.degree), context.scheduler)
            if full is not None:
                return full
        folds = min(points, 10 if context.effort == "thorough" else 5)
        sparse = SparseSearch(sample, self.degree, folds, context.seed)
        # Some hundreds of held-out points measure an error well enough.
        jobs: list[Callable[[], Any]] = [sparse.ranked_terms]
        jobs += [partial(sparse.fold, k) for k in range(min(folds, 1 + 500 * folds // points))]
        if self.degree is None and points <= 16_000:
            full, terms, *missed = context.map(
                operator.call, [partial(best_degree, sample, None), *jobs]
            )
        else:
            terms, *missed = context.map(operator.call, jobs)
            if self.degree is None:
                full = best_degree(sample, context.scheduler)
        winner = best(sparse.candidate(terms, missed, context.scheduler), full)
        assert winner is not None  # a constant can always be fitted
        return winner


def _fewest_points(inputs: Inputs) -> int:
    levels = [len(m.levels) if m.levels is not None else np.inf for m in inputs.marginals[:2]]
    return int(min(FEWEST_POINTS, np.prod(levels)))


def _same_terms(
    sample: Sample, previous: FittedPolynomial, context: FitContext
) -> FittedPolynomial | None:
    system = problem(sample, previous.basis, context.scheduler)
    found = solved(sample, system, previous.form, damping=previous.damping)
    if found is None:
        return None
    helped = np.arange(len(found.missed)) < previous.searched
    missed = found.missed * np.where(helped, previous.optimism, 1)
    return replace(found, missed=missed).fitted(context.seed, previous.searched, previous.optimism)
