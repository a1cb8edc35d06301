"""The candidates among which a polynomial is chosen: full, damped and sparse."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.models.polynomial_error import Candidate, Sample
from surrogate.models.polynomial_fitted import Form
from surrogate.numerics.basis import Basis, constant_basis, products
from surrogate.numerics.least_squares import LeastSquares
from surrogate.numerics.pursuit import Search

HIGHEST_DEGREE = 40  # unless the user asks for more
MOST_FULL_TERMS = 1000
MOST_SPARSE_TERMS = 600
SEARCH_POINTS = 4000
SMOOTH = 4
FRACTION = 0.5
FIRST = 1.0


def problem(sample: Sample, basis: Basis, scheduler: Callable[..., Any] | None) -> LeastSquares:
    data = sample.data
    return LeastSquares(basis, data.x, data.y, sample.weight, sample.reference, scheduler)


def solved(
    sample: Sample, system: LeastSquares, form: Form, terms: int | None = None, damping: float = 0.0
) -> Candidate | None:
    """The fit of the first `terms` terms, judged by leaving out each point."""
    basis = system.basis.with_terms(system.basis.terms[:terms])
    penalty = damping * basis.degrees.astype(float) ** SMOOTH if damping else None
    if (solution := system.solve(terms, penalty)) is None:
        return None
    return Candidate(sample, basis, solution, solution.left_out, form, damping)


def best(*candidates: Candidate | None) -> Candidate | None:
    """The least loss; the first, of those that differ only by rounding."""
    found = [candidate for candidate in candidates if candidate and np.isfinite(candidate.loss)]
    if not found:
        return None
    rounding = 1e-27 * float(np.mean(found[0].sample.data.y ** 2))
    return min(found, key=lambda candidate: max(candidate.loss, rounding))


def best_damping(sample: Sample, system: LeastSquares) -> Candidate | None:
    """Walk downhill in the strength of a ridge penalty that grows with a term's degree."""
    start = 0.01 / float(system.basis.degrees.max()) ** SMOOTH
    winner = solved(sample, system, "damped", damping=start)
    for step in (0.1, 10.0):
        damping = start
        for _ in range(8):
            damping *= step
            trial = solved(sample, system, "damped", damping=damping)
            if trial is None or (winner and trial.loss > 0.98 * winner.loss):
                break
            winner = trial
        if winner and winner.damping != start:
            break
    return winner


def given_degree(
    sample: Sample, basis: Basis, scheduler: Callable[..., Any] | None
) -> Candidate | None:
    """Plain least squares, unless the runs hold it so loosely that damping halves the error."""
    system = problem(sample, basis, scheduler)
    plain = solved(sample, system, "full")
    if plain and plain.loss <= 4 * plain.floor:
        return plain
    damped = best_damping(sample, system)
    return plain if plain and (not damped or plain.loss <= 4 * damped.loss) else damped


def best_degree(sample: Sample, scheduler: Callable[..., Any] | None) -> Candidate | None:
    """The best full polynomial, or a damped one of a somewhat higher degree."""
    points = len(sample.share)
    factors = constant_basis(sample.data.inputs, HIGHEST_DEGREE)
    sizes = np.unique(factors.sizes(HIGHEST_DEGREE)).astype(np.int64)
    sizes = sizes[sizes <= min(1.5 * points, MOST_FULL_TERMS)]
    basis = factors.with_terms(factors.complete(len(sizes) - 1).terms)
    system = problem(sample, basis, scheduler)
    winner, last, worse = None, 0, 0
    for size in sizes[sizes < points].tolist():
        if size < 1.2 * last and size > 12:
            continue
        trial, last = solved(sample, system, "full", size), size
        winner = best(winner, trial)
        worse = worse + 1 if not trial or not winner or trial.loss > 2 * winner.loss else 0
        if worse == 2:
            break
    if len(sizes) > 1 and not system.large:
        return best(winner, best_damping(sample, system))
    return winner


@dataclass(frozen=True, eq=False)
class SparseSearch:
    """The search for terms, and its repeats without each fold of the points.

    Leaving out a point after it has helped to choose the terms flatters the fit, often tenfold.
    """

    sample: Sample
    degree: int | None
    folds: int
    seed: int

    @cached_property
    def search(self) -> Search:
        inputs, points = self.sample.data.inputs, len(self._rows)
        degree = self.degree or HIGHEST_DEGREE
        factors = constant_basis(inputs, min(degree, max(4, 800 // inputs.dimension)))
        low = np.sum(
            factors.sizes(min(degree, 4))[2:]
            <= max(FIRST * points, 0 if inputs.dimension <= 12 else 1400)
        )
        first = factors.complete(1 + int(low)).terms
        (single,) = np.nonzero(
            factors.factor_degrees <= min(degree, 4 if inputs.dimension <= 30 else 2)
        )
        first = np.vstack([first, np.pad(single[:, None], ((0, 0), (0, first.shape[1] - 1)))])
        most = max(int(FRACTION * points), min(points - 3, 8), 1)
        return Search(replace(factors, terms=first), degree, min(most, MOST_SPARSE_TERMS))

    @cached_property
    def _rows(self) -> Integers:
        return np.random.default_rng(self.seed).permutation(len(self.sample.share))[:SEARCH_POINTS]

    def ranked_terms(self) -> Integers:
        data, rows = self.sample.data, self._rows
        factors = self.search.basis.factors(data.x[rows])
        return self.search.ranked_terms(factors, data.y[rows], self.sample.weight[rows])

    def fold(self, number: int) -> Matrix:
        """Residuals (fold size, most terms) at one fold, of fits of 1, 2, ... terms to the rest."""
        from scipy.linalg import solve_triangular

        data, search = self.sample.data, self.search
        held = self._rows[number :: self.folds]
        rest = np.setdiff1d(self._rows, held)
        factors, root = search.basis.factors(data.x[rest]), np.sqrt(self.sample.weight[rest])
        smaller = replace(search, most_terms=max(1, min(search.most_terms, len(rest) - 1)))
        terms = smaller.ranked_terms(factors, data.y[rest], root**2)
        rows = np.vstack([products(factors, terms), data.y[rest]]) * root
        triangle = np.linalg.qr(rows.T, mode="r")[: len(terms)]
        features = products(search.basis.factors(data.x[held]), terms)
        steps = solve_triangular(triangle[:, :-1], features, trans="T").T * triangle[:, -1]
        missed = data.y[held, None] - steps.cumsum(axis=1)
        return np.pad(missed, ((0, 0), (0, search.most_terms - len(terms))), mode="edge")

    def candidate(
        self, terms: Integers, folds: list[Matrix], scheduler: Callable[..., Any] | None
    ) -> Candidate | None:
        """The first of `terms`, as many as did best in the folds."""
        sample, missed = self.sample, np.vstack(folds)
        held = np.concatenate([self._rows[number :: self.folds] for number in range(len(folds))])
        curve = sample.share[held] @ missed**2
        smooth = _smoothed(
            np.log(curve + 1e-27 * sample.share[held] @ sample.data.y[held] ** 2 + 1e-300)
        )
        size = int(np.argmax(smooth <= smooth.min() + 0.01)) + 1
        system = problem(sample, self.search.basis.with_terms(terms[:size]), scheduler)
        found, size = None, min(size, len(terms)) if size < len(terms) else size
        residual = missed[:, size - 1]
        for kept in range(len(system.basis), 0, -1):
            if found := solved(sample, system, "sparse", kept):
                break
        assert found
        honest = found.missed.copy()
        if len(held) < len(honest):
            honest *= np.sqrt(np.sum(residual**2) / max(np.sum(honest[held] ** 2), 1e-300))
        honest[held] = residual
        return replace(found, missed=honest)


def _smoothed(curve: Vector) -> Vector:
    """Each value averaged with those within a tenth of its position, so no lucky dip is chosen."""
    place = np.arange(len(curve))
    low, high = place - place // 10, np.minimum(place + place // 10 + 1, len(curve))
    total = np.concatenate([[0], np.cumsum(curve)])
    return np.asarray((total[high] - total[low]) / (high - low))
