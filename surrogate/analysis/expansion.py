"""Exact moments and Sobol indices, from the coefficients of a polynomial chaos expansion."""

from dataclasses import dataclass

import numpy as np

from surrogate.analysis.pick_freeze import Group
from surrogate.analysis.response import Response
from surrogate.arrays import Array, Integers, Mask, Matrix, Vector
from surrogate.emulator.constant import FittedConstant
from surrogate.methods.polynomial.basis import Basis
from surrogate.methods.polynomial.fitted import FittedPolynomial


@dataclass(frozen=True, eq=False)
class ChaosExpansion:
    """g = Σ c_α ψ_α, with orthonormal ψ, so that E g = c_0 and Var g = Σ c_α², α ≠ 0.

    A group's closed variance sums the terms in no other input, and its total variance those in any
    of its own. It answers as `PickFreeze` does, with two equal blocks: no integration error.
    """

    mean: Vector  # (k,)
    coefficients: Matrix  # (terms, k), without the constant
    columns: Integers  # (terms, width) the inputs in each term, padded with -1

    @classmethod
    def of(cls, response: Response) -> ChaosExpansion | None:
        """None unless every component is orthonormal under the distribution that is asked about."""
        components, everywhere = response.models, response.failures is None
        mean = np.zeros(len(components))
        terms: dict[frozenset[tuple[int, int]], Vector] = {}
        for k, fitted in enumerate(components):
            if isinstance(fitted, FittedConstant):
                mean[k] = fitted.value
                continue
            if not (isinstance(fitted, FittedPolynomial) and fitted.orthonormal and everywhere):
                return None
            basis, mean[k] = fitted.basis, fitted.coefficients[0]
            named = list(zip(np.append(basis.columns, -1)[basis.owner], basis.order, strict=True))
            for factors, coefficient in zip(basis.terms[1:], fitted.coefficients[1:], strict=True):
                term = frozenset(named[factor] for factor in factors if factor)
                terms.setdefault(term, np.zeros(len(components)))[k] = coefficient
        columns = np.full((len(terms), max(map(len, terms), default=1)), -1)
        for row, term in zip(columns, terms, strict=True):
            row[: len(term)] = [column for column, _ in term]
        return cls(mean, np.reshape(list(terms.values()), (len(terms), len(components))), columns)

    @classmethod
    def of_terms(cls, basis: Basis, coefficients: Matrix) -> ChaosExpansion:
        """From components that share one basis, with `coefficients` (terms, k)."""
        columns = np.append(basis.columns, -1)[basis.owner[basis.terms[1:]]]
        return cls(coefficients[0], coefficients[1:], columns)

    def terms_of(self, group: Group) -> Mask:
        """(2, terms): those in no input but the group's, and those in any of its inputs."""
        own = (self.columns[..., None] == group).any(axis=2)
        return np.array([(own | (self.columns < 0)).all(axis=1), own.any(axis=1)])

    def variance(self, count: int = 0) -> Array:
        return self._covariance(np.ones(len(self.columns), dtype=bool))

    def parts(self, group: Group, count: int = 0) -> Array:
        return np.array([self._covariance(terms) for terms in self.terms_of(group)])

    def _covariance(self, terms: Mask) -> Array:
        return np.array([self.coefficients[terms].T @ self.coefficients[terms]] * 2)
