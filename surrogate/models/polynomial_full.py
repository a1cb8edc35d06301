"""Polynomials with every term up to a total degree, plain or damped."""

import math

import numpy as np

from surrogate.models.base import Observations, Scheduler
from surrogate.models.polynomial_error import DAMPING_POWER, Candidate, best
from surrogate.models.polynomial_fitted import FittedPolynomial
from surrogate.models.polynomial_sample import Sample
from surrogate.numerics.basis import Basis, constant_basis, full_basis
from surrogate.numerics.least_squares import Solution

HIGHEST_DEGREE = 40  # unless the user asks for more
MOST_TERMS = 1000  # likewise


def given_degree(sample: Sample, basis: Basis, scheduler: Scheduler) -> Candidate | None:
    """Plain least squares, unless the runs hold it so loosely that damping halves the error."""
    plain = Candidate.solve(sample, sample.problem(basis, scheduler), "full")
    if plain and plain.loss <= 4 * plain.floor:
        return plain
    damped = best_damping(sample, basis, scheduler)
    return plain if plain and (not damped or plain.loss <= 4 * damped.loss) else damped


def best_degree(sample: Sample, scheduler: Scheduler) -> Candidate | None:
    """The plain fit with the least error. One factorisation serves every degree."""
    basis = largest_basis(sample, 0.85 * len(sample.share))
    problem = sample.problem(basis, scheduler)
    winner, last, worse = None, 0, 0
    for size in np.cumsum(np.bincount(basis.degrees)).tolist():
        if size < 1.1 * last and size < len(basis):
            continue
        trial, last = Candidate.solve(sample, problem, "full", size), size
        winner = best(winner, trial)
        worse = worse + 1 if not trial or not winner or trial.loss > 2 * winner.loss else 0
        if worse == 3:
            break
    return winner


def best_damping(sample: Sample, basis: Basis, scheduler: Scheduler) -> Candidate | None:
    """Walk downhill, by powers of ten, in the strength of a ridge penalty on high degrees."""
    problem = sample.problem(basis, scheduler)
    start = 0.01 / max(float(basis.degrees.max()), 1) ** DAMPING_POWER
    winner = Candidate.solve(sample, problem, "damped", damping=start)
    for step in (0.1, 10.0):
        for power in range(1, 9):
            trial = Candidate.solve(sample, problem, "damped", damping=start * step**power)
            if trial is None or (winner and trial.loss > 0.98 * winner.loss):
                break
            winner = trial
        if winner and winner.damping != start:
            break
    return winner


def whole_table(data: Observations) -> FittedPolynomial | None:
    """The exact polynomial of an exact simulator that has been run at every possible point."""
    inputs, points = data.inputs, len(data.y)
    if not inputs.discrete.all() or data.noise or points > MOST_TERMS:
        return None
    values = [len(marginal.levels) for marginal in inputs.marginals if marginal.levels is not None]
    if math.prod(values) != points or not np.array_equal(inputs.nearest_valid(data.x), data.x):
        return None
    basis = constant_basis(inputs, HIGHEST_DEGREE).complete(sum(values))
    if len(basis) != points:
        return None
    features = basis(data.x)
    sample = Sample.of(data)
    coefficients = np.asarray(np.linalg.solve(features, sample.y), dtype=float)
    # With nothing left to predict, no residual is missed and nothing has any influence.
    zeros = np.zeros(points)
    solution = Solution(coefficients, np.eye(points), zeros, np.ones(points), zeros)
    return Candidate(sample, basis, solution, zeros, "full", 0.0, points).fitted(seed=0)


def largest_basis(sample: Sample, terms: float) -> Basis:
    """The full basis of the highest degree that has at most this many terms."""
    return full_basis(sample.data.inputs, HIGHEST_DEGREE, min(terms, MOST_TERMS))
