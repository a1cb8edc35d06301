"""The link g of a ridge function g(u): radial functions about a few centres, plus a plane."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from surrogate.arrays import Matrix, Vector

Profile: TypeAlias = Literal["gaussian", "multiquadric", "matern"]
PROFILES: tuple[Profile, ...] = ("gaussian", "multiquadric", "matern")


def radial(profile: Profile, u: Matrix, centres: Matrix) -> Matrix:
    """k(s) (n, m), where s is the squared distance from each of `u` (n, k) to each centre.

    gaussian: exp(-s / 2). multiquadric: 1 / sqrt(1 + s). matern: (1 + r) exp(-r), r = sqrt(s).
    """
    # One matrix product gives factor * (s + start), since s = |u|² - 2 u.c + |c|².
    factor, start = -0.5 if profile == "gaussian" else 1.0, float(profile == "multiquadric")
    left = np.vstack([u.T, np.einsum("ij,ij->i", u, u), np.ones(len(u))])
    lengths = np.einsum("ij,ij->i", centres, centres)
    s = left.T @ (factor * np.vstack([-2 * centres.T, np.ones(len(centres)), lengths + start]))
    if profile == "gaussian":
        return np.exp(s, out=s)
    if profile == "multiquadric":
        return np.reciprocal(np.sqrt(s, out=s), out=s)
    r = np.sqrt(np.abs(s, out=s), out=s)
    values: Matrix = (1 + r) * np.exp(-r)
    return values


def radial_gradient(
    profile: Profile, u: Matrix, centres: Matrix, values: Matrix, weights: Vector | Matrix
) -> Matrix:
    """The gradient (n, k) of sum_j weights_j k_j(u), given `values` = radial(profile, u, centres).

    `weights` is (m,), or (n, m) for a different sum at each point.
    """
    if profile == "gaussian":
        decay = values  # -2 dk/ds
    elif profile == "multiquadric":
        decay = values * values * values
    else:
        squares = sum((u[:, [axis]] - centres[:, axis]) ** 2 for axis in range(u.shape[1]))
        decay = values / (1 + np.sqrt(squares))
    pull = decay * weights
    gradient: Matrix = pull @ centres - pull.sum(axis=1)[:, None] * u
    return gradient


@dataclass(frozen=True, eq=False)
class LinkBasis:
    """Features [k(u, centres) @ whitening, u, 1].

    With independent standard normal coefficients they make a Gaussian process whose kernel is
    k + u.u' + 1, to within what the centres leave out (the Nyström approximation).
    """

    profile: Profile
    centres: Matrix  # (m, k)
    whitening: Matrix  # (m, m), the inverse transposed Cholesky factor of k(centres, centres)

    @classmethod
    def spanning(cls, profile: Profile, candidates: Matrix, slack: float, most: int) -> "LinkBasis":
        """The fewest of `candidates`, up to `most`, that leave a variance of `slack` elsewhere."""
        from scipy.linalg import lapack

        gram = radial(profile, candidates, candidates)
        factor, order, rank, _ = lapack.dpstrf(gram.T, lower=1, tol=slack, overwrite_a=1)
        size = min(rank, most)
        inverse, _ = lapack.dtrtri(np.tril(factor[:size, :size]), lower=1)
        return cls(profile, candidates[order[:size] - 1], inverse.T)

    def values(self, u: Matrix) -> Matrix:
        return radial(self.profile, u, self.centres)

    def features(self, u: Matrix, values: Matrix) -> Matrix:
        """(n, m + k + 1), given `values(u)`."""
        return np.hstack([values @ self.whitening, u, np.ones((len(u), 1))])

    def gradient(self, u: Matrix, values: Matrix, coefficients: Vector | Matrix) -> Matrix:
        """The gradient (n, k) of features @ coefficients, which may differ from point to point."""
        size = len(self.centres)
        weights = coefficients[..., :size] @ self.whitening.T
        bend = radial_gradient(self.profile, u, self.centres, values, weights)
        return bend + coefficients[..., size:-1]
