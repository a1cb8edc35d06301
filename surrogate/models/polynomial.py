"""Weighted least squares in polynomials that are orthonormal for the inputs' distributions."""

import math
import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surrogate.errors import TooFewRunsError, whole_number
from surrogate.inputs import Inputs
from surrogate.models import polynomial_full as full
from surrogate.models.base import FitContext, Model, Observations
from surrogate.models.polynomial_error import Candidate, best
from surrogate.models.polynomial_fitted import FittedPolynomial
from surrogate.models.polynomial_sample import Sample
from surrogate.models.polynomial_sparse import SparseSearch
from surrogate.numerics.basis import constant_basis
from surrogate.numerics.least_squares import IN_MEMORY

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
        values = [np.inf if m.levels is None else len(m.levels) for m in inputs.marginals[:2]]
        if points < (needed := int(min(FEWEST_POINTS, math.prod(values)))):
            raise TooFewRunsError(
                f"A polynomial and its error need runs at {needed} different points or more, "
                f"and there are {points}. Raise the budget."
            )

    def fit(self, data: Observations, context: FitContext) -> FittedPolynomial:
        self.check(data.inputs, len(data.y))
        if self.degree is None and (table := full.whole_table(data)):
            return table
        sample = Sample.of(data)
        found = _updated(sample, context) or self._search(sample, context)
        fitted = found.fitted(context.seed)
        if fitted.noise and np.ptp(data.count):
            weighted = sample.weighted_for(fitted.steady, fitted.noise)
            return (_same_terms(weighted, fitted, context) or found).fitted(context.seed)
        return fitted

    def _search(self, sample: Sample, context: FitContext) -> Candidate:
        points, scheduler = len(sample.share), context.scheduler
        if self.degree is not None:
            factors = constant_basis(sample.data.inputs, self.degree)
            if factors.sizes(self.degree)[-1] <= min(points - 1, MOST_TERMS):
                found = full.given_degree(sample, factors.complete(self.degree), scheduler)
                if found is not None:
                    return found
        folds = 5 if context.effort != "thorough" else 10 if points < 400 else 7
        search = SparseSearch.of(sample, self.degree, folds, context.seed)
        if self.degree is not None:
            return search.candidate(context.map(operator.call, search.jobs()), scheduler)

        if points * full.MOST_TERMS > IN_MEMORY:  # too large for one task, so it gets all workers
            plain = full.best_degree(sample, scheduler)
            results = context.map(operator.call, search.jobs())
        else:
            jobs = [partial(full.best_degree, sample, None), *search.jobs()]
            plain, *results = context.map(operator.call, jobs)
        sparse, damped = search.candidate(results, scheduler), None
        # Damping lets a full polynomial have more terms than the runs could otherwise carry.
        if plain and plain.loss < 25 * sparse.loss and points < 4 * full.MOST_TERMS:
            damped = full.best_damping(sample, full.largest_basis(sample, 1.5 * points), scheduler)
        return best(sparse, plain, damped) or sparse


def _updated(sample: Sample, context: FitContext) -> Candidate | None:
    """The last fit's terms with new coefficients, while they can be expected to serve."""
    previous = context.previous
    if context.effort == "thorough" or not isinstance(previous, FittedPolynomial):
        return None
    if context.effort == "reuse":
        return _same_terms(sample, previous, context)
    if not previous.searched <= len(sample.share) < SEARCH_AGAIN * previous.searched:
        return None
    found = _same_terms(sample, previous, context)
    # Far worse than expected means that new runs showed something new, or that y is another one.
    expected = previous.rmse**2 + previous.noise**2
    moved = float(sample.share @ (sample.data.y - previous.predict(sample.data.x)) ** 2)
    return found if found and max(found.loss, moved / 25) <= 4 * expected else None


def _same_terms(
    sample: Sample, previous: FittedPolynomial, context: FitContext
) -> Candidate | None:
    problem = sample.problem(previous.basis, context.scheduler)
    found = Candidate.solve(sample, problem, previous.form, damping=previous.damping)
    if found is None:
        return None
    helped = np.arange(len(found.missed)) < previous.searched
    missed = found.missed * np.where(helped, previous.optimism, 1)
    return replace(found, missed=missed, searched=previous.searched, optimism=previous.optimism)
