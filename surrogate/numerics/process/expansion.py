"""The posterior mean as a formula: all that prediction needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.numerics.process.kernel import Kernel, Term, profile
from surrogate.saved import Saved


@dataclass(frozen=True, eq=False)
class Expansion(Saved):
    """y(t) = link^-1(g), with g = mean + sum over i of weights[i] * k(f(t), f(centres[i])).

    f is `kernel.features`, and k the sum of the kernel's terms but the white one.
    """

    kernel: Kernel
    centres: Matrix
    mean: float
    weights: Vector

    @cached_property
    def trend(self) -> Vector:
        """The linear term is trend . f(t)[:d]."""
        term = self.kernel.terms[1]
        scaled = term.scaled(self.kernel.features(self.centres))
        return np.asarray(np.exp(2 * term.log_height) * (self.weights @ scaled) * term.rates)

    @cached_property
    def _curved(self) -> list[tuple[Term, Matrix, Vector]]:
        """Each curved term, a matrix that takes (f, f^2, 1) to r^2, and its centres' weights."""
        features, prepared = self.kernel.features(self.centres), []
        count = features.shape[1]
        for term in self.kernel.terms[2:]:
            z, distances = term.scaled(features), np.zeros((2 * count + 1, len(features)))
            distances[term.columns] = -2 * (z * term.rates).T
            distances[count + term.columns] = term.rates[:, None] ** 2
            distances[-1] = np.sum(z**2, axis=1)
            weights = self.weights * term.height(features)
            own = 1.0 if len(term.window) else np.exp(term.log_height)
            prepared.append((term, distances, weights * own))
        return prepared

    def linked(self, t: Matrix) -> Vector:
        """g."""
        features = self.kernel.features(t)
        powers = _powers(features)
        g: Vector = features[:, : t.shape[1]] @ self.trend + self.mean
        for term, distances, weights in self._curved:
            part = profile(term.shape, powers @ distances)[0] @ weights
            g += part * term.height(features) if len(term.window) else part
        return g

    def __call__(self, t: Matrix) -> Vector:
        return self.kernel.link.inverse(self.linked(t))

    def gradient(self, t: Matrix) -> Matrix:
        """dy/dt (n, d)."""
        kernel, features = self.kernel, self.kernel.features(t)
        powers, count = _powers(features), features.shape[1]
        slopes = np.zeros(features.shape)
        for term, distances, weights in self._curved:
            value, slope = profile(term.shape, powers @ distances)
            by_power = slope @ (distances * weights).T / -2
            part = by_power[:, :count] + 2 * features * by_power[:, count:-1]
            if len(term.window):
                part += term.height_slopes(features) * (value @ weights)[:, None]
                part *= term.height(features)[:, None]
            slopes += part
        by_bent = kernel.unfolded(features, slopes) + self.trend
        by_link = kernel.link.inverse_slope(self.linked(t))
        return by_bent * np.exp(t * kernel.nonzero_bends) * by_link[:, None]


def _powers(features: Matrix) -> Matrix:
    count = features.shape[1]
    powers = np.empty((len(features), 2 * count + 1))
    powers[:, :count], powers[:, count:-1], powers[:, -1] = features, features * features, 1
    return powers
