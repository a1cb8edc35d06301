"""Parts of the variance of any model of independent inputs, with a polynomial as control variate.

A polynomial h is fitted to the model g, which leaves r = g - h. For the projection Π of any part,

    |Πg|² = |Πh|² + 2 E[r Πh] + |Πr|².

The first term is exact. The second needs one sample for all the inputs together. Only the third
needs pick-freeze sampling, whose error shrinks with r. A poor h costs time but adds no bias.
"""

from itertools import pairwise

import numpy as np

from surrogate.analysis.expansion import ChaosExpansion
from surrogate.analysis.pick_freeze import Group, PickFreeze
from surrogate.analysis.response import BLOCKS, Response, sobol_engine
from surrogate.arrays import Array, Mask, Matrix
from surrogate.methods.polynomial.basis import Basis
from surrogate.methods.polynomial.orthogonal import Family, orthonormal_family

FITTED_POINTS = 2048
MOST_TERMS = 200
MOST_DEGREE = 12
POINTS_PER_PAIR = 8  # in the sample for E[r Πh], since it serves every input at once


class ControlVariate:
    """Answers as `PickFreeze` does."""

    def __init__(self, response: Response) -> None:
        self.response = response
        self._basis, self._coefficients = _polynomial(response)
        self._exact = ChaosExpansion.of_terms(self._basis, self._coefficients)
        self._rest = PickFreeze(response, lambda x: self._terms_and_residual(x)[1])
        self._engine = sobol_engine(response.inputs.dimension, 1)
        self._projections = np.empty((0, *self._coefficients.shape))  # E[r ψ] in each block

    def variance(self, count: int) -> Array:
        everything = np.ones(len(self._exact.columns), dtype=bool)
        return self._polynomial_part(everything, count) + self._rest.variance(count)

    def parts(self, group: Group, count: int) -> Array:
        own = [self._polynomial_part(terms, count) for terms in self._exact.terms_of(group)]
        return np.array(own) + self._rest.parts(group, count)

    def _polynomial_part(self, terms: Mask, count: int) -> Array:
        """|Πh|² + 2 E[r Πh], from all the points drawn so far."""
        while (drawn := self._engine.num_generated) < POINTS_PER_PAIR * count:
            # The sequence doubles, so its old blocks pair up to make the first half of the new.
            old = (self._projections[0::2] + self._projections[1::2]) / 2
            size = (2 * drawn or POINTS_PER_PAIR * count) // BLOCKS
            self._projections = np.array([*old, *map(self._project, [size] * (BLOCKS - len(old)))])
        own = self._exact.coefficients[terms]
        return np.asarray(own.T @ (own + 2 * self._projections[:, 1:][:, terms]))

    def _project(self, count: int) -> Matrix:
        piece = min(count, 1024)
        total = np.zeros(self._coefficients.shape)
        for _ in range(count // piece):
            x = self.response.inputs.from_unit_cube(self._engine.random(piece))
            terms, residual = self._terms_and_residual(x)
            total += terms.T @ residual
        return total / count

    def _terms_and_residual(self, x: Matrix) -> tuple[Matrix, Matrix]:
        terms = self._basis(x)
        return terms, self.response.scores(x) - terms @ self._coefficients


def _polynomial(response: Response) -> tuple[Basis, Matrix]:
    """Least squares on the likeliest terms, and again on those that proved worth their cost."""
    x = np.vstack(list(response.sample(FITTED_POINTS, seed=2)))
    scores = response.scores(x)
    basis = _likely_terms(response, x[:64])
    terms, centred = basis(x), scores - scores.mean(axis=0)
    gram = terms.T @ terms / len(x) + 1e-10 * np.eye(len(basis))
    moments = terms.T @ centred / len(x)
    coefficients = np.linalg.solve(gram, moments)
    residual = np.mean((centred - terms @ coefficients) ** 2, axis=0)
    floor = np.maximum(6 * residual / len(x), 1e-8 * centred.var(axis=0))
    kept = (coefficients**2 > floor).any(axis=1)
    kept[0] = True
    coefficients = np.linalg.solve(gram[kept][:, kept], moments[kept])
    coefficients[0] += scores.mean(axis=0)
    return basis.with_terms(basis.terms[kept]), coefficients


def _likely_terms(response: Response, x: Matrix) -> Basis:
    """The terms with the least cost, where an input costs less the steeper the model is in it."""
    inputs = response.inputs
    per_sd = 1 / inputs.scaling.derivative(x)
    steepness = sum(np.mean((c.gradient(x) * per_sd) ** 2, 0) for c in response.output.components)
    # A label has no slope.
    steepness = np.where(inputs.categorical, np.max(steepness), steepness) + np.finfo(float).tiny
    columns = np.argsort(-steepness)[: MOST_TERMS // 2]
    marginals = {id(inputs.marginals[column]): column for column in columns.tolist()}
    made = {key: _family(response, column) for key, column in marginals.items()}
    families = tuple(made[id(inputs.marginals[column])] for column in columns)
    basis = Basis(columns, families, np.zeros((1, 1), dtype=np.int64))
    entry = 1.5 - np.log(steepness[columns] / steepness.max()) / 2
    costs, terms = np.zeros(1), np.zeros((1, 0), dtype=np.int64)
    for family, (start, stop) in enumerate(pairwise(basis.starts)):
        # The cheapest terms so far, each without this input or with one of its factors.
        factors = np.append(0, np.arange(start, stop))
        joined = np.add.outer(np.append(0, entry[family] + families[family].degrees), costs)
        cheapest = np.argsort(joined, axis=None, kind="stable")[:MOST_TERMS]
        added, kept = np.unravel_index(cheapest, joined.shape)
        costs, terms = joined[added, kept], np.column_stack([terms[kept], factors[added]])
    return basis.with_terms(terms)


def _family(response: Response, column: int) -> Family:
    """Only as far as a sample sees most of each function's square, and no far tail holds it."""
    marginal = response.inputs.marginals[column]
    family = orthonormal_family(marginal, MOST_DEGREE)
    typical = marginal.quantile((np.arange(FITTED_POINTS) + 0.5) / FITTED_POINTS)
    seen = [np.mean(values**2) > 0.75 for values in family.values(typical)]
    return family.first([*seen, False].index(False))
