"""The link g of a ridge function g(u): radial functions about a few centres, plus a plane."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy

from surrogate.arrays import Mask, Matrix, Vector

type LinkKernel = Literal["gaussian", "multiquadric", "matern"]
LINK_KERNELS: tuple[LinkKernel, ...] = ("gaussian", "multiquadric", "matern")


@dataclass(frozen=True, eq=False)
class RadialBasis:
    """Functions k(s) of the squared distance s from a point u to each of `centres` (m, k).

    gaussian: exp(-s / 2). multiquadric (the inverse one): 1 / √(1 + s).
    matern (of smoothness 3/2): (1 + √s) exp(-√s).
    """

    kernel: LinkKernel
    centres: Matrix

    def __call__(self, u: Matrix) -> Matrix:
        """Their values (n, m) at `u` (n, k)."""
        s = self._arguments(u)
        if self.kernel == "gaussian":
            return np.exp(s, out=s)
        if self.kernel == "multiquadric":
            return np.reciprocal(np.sqrt(s, out=s), out=s)
        r = np.sqrt(np.abs(s, out=s), out=s)
        values: Matrix = (1 + r) * np.exp(-r)
        return values

    def gradient(self, u: Matrix, values: Matrix, weights: Vector | Matrix) -> Matrix:
        """The gradient (n, k) of their sum with `weights`, given their `values` at `u`.

        `weights` is (m,), or (n, m) for a different sum at each point.
        """
        pull = values * weights  # to become -2 dk/ds times the weight, as it is for a Gaussian
        if self.kernel == "multiquadric":
            pull *= np.square(values)
        elif self.kernel == "matern":
            pull /= 1 + np.sqrt(np.abs(self._arguments(u)))
        sums = pull.dot(self._centres_and_one)
        return np.asarray(sums[:, :-1] - sums[:, -1:] * u)

    def _arguments(self, u: Matrix) -> Matrix:
        """-s / 2, 1 + s or s, by one matrix product, since s = |u|² - 2 u.c + |c|².

        With `cdist`, a multiquadric link takes half as long again to predict.
        """
        rank = u.shape[1]
        powers = np.empty((2 * rank + 1, len(u)))
        powers[:rank], powers[-1] = u.T, 1
        np.square(u.T, out=powers[rank:-1])
        return np.asarray(powers.T.dot(self._by_power))

    @cached_property
    def _by_power(self) -> Matrix:
        constant = np.sum(self.centres**2, axis=1) + (self.kernel == "multiquadric")
        rows: Matrix = np.vstack([-2 * self.centres.T, np.ones(self.centres.T.shape), constant])
        return rows * (-0.5 if self.kernel == "gaussian" else 1.0)

    @cached_property
    def _centres_and_one(self) -> Matrix:
        return np.column_stack([self.centres, np.ones(len(self.centres))])


@dataclass(frozen=True, eq=False)
class LinkBasis:
    """Features [k(u, centres) @ whitening, u, 1].

    With independent standard normal coefficients they make a Gaussian process whose kernel is
    k + u.u' + 1, to within what the centres leave out (the Nyström approximation).
    """

    radials: RadialBasis
    whitening: Matrix  # (m, m), the inverse transposed Cholesky factor of k(centres, centres)

    @classmethod
    def spanning(cls, kernel: LinkKernel, candidates: Matrix, slack: float, most: int) -> LinkBasis:
        """By pivoted Cholesky: up to `most` of `candidates`, to leave a variance of `slack`."""
        gram = RadialBasis(kernel, candidates)(candidates)
        factor, order, rank, _ = scipy.linalg.lapack.dpstrf(
            gram.T, lower=1, tol=slack, overwrite_a=1
        )
        size = min(rank, most)
        inverse, _ = scipy.linalg.lapack.dtrtri(np.tril(factor[:size, :size]), lower=1)
        return cls(RadialBasis(kernel, candidates[order[:size] - 1]), inverse.T)

    @classmethod
    def around(
        cls, kernel: LinkKernel, u: Matrix, stepped: Mask, metric: Matrix, penalty: float
    ) -> LinkBasis:
        """Centres among the runs `u` and a little beyond, as many as the noise makes worthwhile."""
        rank = len(metric)
        most = 80 + 40 * rank
        apart = _thinned(u[~stepped], 40 + 50 * rank if kernel == "gaussian" else most + 40)
        extremes = u[np.concatenate([u.argmin(axis=0), u.argmax(axis=0)])]
        beyond = 1.6 * np.random.default_rng(0).standard_normal((20 * rank, rank)) @ metric.T
        candidates = np.vstack([apart, _thinned(u[stepped], 10 * rank), extremes, beyond])
        return cls.spanning(kernel, candidates, float(np.clip(1e-3 * penalty, 1e-13, 1e-4)), most)

    def features(self, u: Matrix, values: Matrix | None = None) -> Matrix:
        """(n, m + k + 1). `values` are `radials(u)`, if they are at hand."""
        values = self.radials(u) if values is None else values
        return np.hstack([values @ self.whitening, u, np.ones((len(u), 1))])

    def gradient(self, u: Matrix, values: Matrix, coefficients: Vector | Matrix) -> Matrix:
        """The gradient (n, k) of features @ coefficients, which may differ from point to point."""
        size = len(self.whitening)
        weights = coefficients[..., :size] @ self.whitening.T
        return self.radials.gradient(u, values, weights) + coefficients[..., size:-1]


def _thinned(points: Matrix, most: int) -> Matrix:
    return points.take(np.linspace(0, len(points) - 1, min(most, len(points))).astype(int), axis=0)
