"""Sparse polynomials, whose selection of terms is cross-validated by repeating it in each fold.

Leaving out a point after it has helped to choose the terms flatters the fit, often tenfold.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.contracts.model import Scheduler
from surrogate.inputs import Inputs
from surrogate.methods.polynomial.basis import Basis, constant_basis
from surrogate.methods.polynomial.candidate import HIGHEST_DEGREE, Candidate, WeightedRuns
from surrogate.methods.polynomial.least_squares import LeastSquares, qr_triangle
from surrogate.methods.polynomial.pursuit import ranked_terms
from surrogate.validation.least_squares_error import greatest_optimism

MOST_TERMS = 600
MOST_POINTS = 4000  # that the terms are chosen on; the coefficients use all
MOST_FACTORS = 2**23  # numbers in the table of each input's polynomials at each point
HELD_OUT = 600  # points are enough to measure how much leave-one-out flatters


@dataclass(frozen=True, eq=False)
class SparseSearch:
    """One search on all the runs and one without each fold, which can all run side by side."""

    runs: WeightedRuns
    basis: Basis  # the first candidates
    degree: int
    rows: Integers  # the points to search on, shuffled
    folds: tuple[Integers, ...]

    @classmethod
    def of(cls, runs: WeightedRuns, degree: int | None, folds: int, seed: int) -> SparseSearch:
        rows = np.random.default_rng(seed).permutation(len(runs.share))[:MOST_POINTS]
        degree, folds = degree or HIGHEST_DEGREE, min(folds, len(rows))
        needed = min(folds, math.ceil(HELD_OUT * folds / len(rows)))
        basis = _first_candidates(runs.data.inputs, degree, len(rows))
        return cls(runs, basis, degree, rows, tuple(rows[k::folds] for k in range(needed)))

    @property
    def most_terms(self) -> int:
        rest = len(self.rows) - len(self.folds[0])
        return max(1, min(max(int(0.6 * rest), min(rest - 1, 8)), MOST_TERMS))

    def jobs(self) -> list[Callable[[], Any]]:
        """Their results, in order, are what `candidate` takes."""
        return [
            partial(self._terms, self.rows),
            *(partial(self._fold_residuals, f) for f in self.folds),
        ]

    def candidate(self, results: list[Any], scheduler: Scheduler) -> Candidate:
        """The first of the terms, as many as did best in the folds."""
        terms, residuals, held = results[0], np.vstack(results[1:]), np.concatenate(self.folds)
        runs, share = self.runs, self.runs.share[held]
        rounding = runs.rounding * share.sum() + np.finfo(float).tiny
        curve = np.log(np.maximum(share @ residuals**2, rounding))
        smooth = _smoothed(curve)
        size = int(np.argmax(smooth <= smooth.min() + 0.01)) + 1
        expected = float(np.exp(curve[size - 1]) / share.sum())
        problem = runs.problem(self.basis.with_terms(terms), scheduler)
        found = self._first_terms(problem, size, expected)
        apparent = max(float(share @ found.left_out[held] ** 2), rounding) / share.sum()
        if expected <= apparent:
            return found
        # Folds may miss a term that all the runs reveal, so the correction has a bound.
        luck = greatest_optimism(len(found.basis), len(self.rows), runs.data.inputs.dimension)
        optimism = min(float(np.sqrt(expected / apparent)), luck)
        corrected = found.left_out * optimism
        if optimism < luck:
            corrected[held] = residuals[:, size - 1]
        return replace(found, left_out=corrected, optimism=optimism)

    def _first_terms(self, problem: LeastSquares, size: int, expected: float) -> Candidate:
        """About `size` terms: more if this search found its good terms later than the folds did,
        and fewer if the fit is exact sooner, or the runs cannot check the last ones."""
        left = np.cumsum(problem.triangle[::-1, -1] ** 2)[::-1][1:]  # after 1, 2, ... terms
        counts = np.arange(1, len(left) + 1)
        enough = (counts >= size) & (left <= expected * (1 - counts / len(problem.y)) ** 2)
        enough |= left <= self.runs.rounding
        size = int(counts[enough.argmax()]) if enough.any() else min(size, len(left))
        fits = (Candidate.solve(self.runs, problem, "sparse", k) for k in range(size, 0, -1))
        return next(filter(None, fits))

    def _terms(self, rows: Integers) -> Integers:
        data, weight = self.runs.data, self.runs.weight[rows]
        factors = self.basis.factors(data.x[rows])
        return ranked_terms(
            self.basis, factors, self.runs.y[rows], weight, self.degree, self.most_terms
        )

    def _fold_residuals(self, fold: Integers) -> Matrix:
        """Residuals (fold size, most terms) at one fold, of fits of 1, 2, ... terms to the rest."""
        data, rest = self.runs.data, np.setdiff1d(self.rows, fold)
        basis = self.basis.with_terms(self._terms(rest))
        root = np.sqrt(self.runs.weight[rest, None])
        rows = np.column_stack([basis(data.x[rest]), self.runs.y[rest]]) * root
        triangle = qr_triangle(rows)[: len(basis)]
        held_out = basis(data.x[fold])
        whitened = scipy.linalg.solve_triangular(triangle[:, :-1], held_out.T, trans="T").T
        residuals = self.runs.y[fold, None] - np.cumsum(whitened * triangle[:, -1], axis=1)
        return np.pad(residuals, ((0, 0), (0, self.most_terms - len(basis))), mode="edge")


def _first_candidates(inputs: Inputs, degree: int, points: int) -> Basis:
    """A full basis of low degree, and the first powers of each input alone."""
    room = MOST_FACTORS // (inputs.dimension * points)
    highest = max(4, min(room, max(12, 800 // inputs.dimension)))
    factors = constant_basis(inputs, min(degree, highest))
    full = 1 + int(np.sum(factors.sizes(min(degree, 4))[2:] <= max(points, 300)))
    first = factors.complete(full).terms
    (alone,) = np.nonzero(factors.factor_degrees <= (4 if inputs.dimension <= 30 else 2))
    powers = np.pad(alone[:, None], ((0, 0), (0, first.shape[1] - 1)))
    return replace(factors, terms=np.vstack([first, powers]))


def _smoothed(curve: Vector) -> Vector:
    """Each value averaged with those within a tenth of its position, so no lucky dip is chosen."""
    place = np.arange(len(curve))
    low, high = place - place // 10, np.minimum(place + place // 10 + 1, len(curve))
    total = np.concatenate([[0], np.cumsum(curve)])
    return np.asarray((total[high] - total[low]) / (high - low))
