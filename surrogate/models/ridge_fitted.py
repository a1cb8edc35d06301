"""A fitted ridge function: plain arrays, and the formulas that use them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.arrays import Array, Matrix, Vector
from surrogate.inputs import Inputs
from surrogate.inputs.space import Scaling
from surrogate.models.base import FittedModel
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.radial_link import LinkBasis, Profile, radial, radial_gradient

BLOCK = 1 << 17  # numbers in the largest temporary array, which then stays in the cache


def coordinate_systems(inputs: Inputs) -> list[Scaling]:
    """Where to look for a ridge. With log-distributed inputs, it may be in log x or in x."""
    usual = inputs.scaling
    if not usual.logged.any():
        return [usual]
    typical = inputs.typical(256)
    shift = np.where(usual.logged, typical.mean(axis=0), usual.shift)
    scale = np.where(usual.logged, typical.std(axis=0), usual.scale)
    return [usual, Scaling(np.zeros_like(usual.logged), shift, scale)]


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedRidge(FittedModel):
    """y = link(u), where u = projection @ scaling(x)."""

    scaling: Scaling
    projection: Matrix  # (k, d)
    misfit: float  # the part of `rmse` that does not vary along the directions
    noise_known: bool  # without replicates, noise cannot be told from misfit and counts as it
    crowded: bool = False  # whether the runs were too few to try one more direction

    @abstractmethod
    def link(self, u: Matrix) -> Vector: ...

    @abstractmethod
    def link_gradient(self, u: Matrix) -> Matrix: ...

    @abstractmethod
    def link_spread(self, u: Matrix) -> Vector: ...

    @property
    def rank(self) -> int:
        return len(self.projection)

    @cached_property
    def directions(self) -> Matrix:
        """Orthonormal rows (k, d) in the user's units: y depends on x through directions @ x.

        Where `scaling.logged`, read log x for x. Each row's largest entry is positive.
        """
        rows = np.linalg.qr((self.projection / self.scaling.scale).T)[0].T
        largest = rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)]
        return np.asarray(rows * np.sign(largest)[:, None])

    def project(self, x: Matrix) -> Matrix:
        """u (n, k)."""
        logged = self.scaling.logged
        if logged.any():
            x = np.log(x, out=x.copy(), where=logged)
        matrix = self.projection / self.scaling.scale
        return (matrix @ x.T - (matrix @ self.scaling.shift)[:, None]).T

    def predict(self, x: Matrix) -> Vector:
        return self._in_blocks(x, lambda part: self.link(self.project(part)))

    def gradient(self, x: Matrix) -> Matrix:
        def at(part: Matrix) -> Matrix:
            by_z = self.link_gradient(self.project(part)) @ self.projection
            return by_z * self.scaling.derivative(part)

        return self._in_blocks(x, at)

    def spread(self, x: Matrix) -> Vector:
        along = self._in_blocks(x, lambda part: self.link_spread(self.project(part)))
        return np.hypot(along, self.misfit)

    def advice(self) -> str | None:
        stands_out = self.misfit > max(0.03 * self.sd, 0.6 * self.rmse, self.noise)
        if not stands_out and (self.error < 0.25 or self.rmse < self.noise):
            return None
        text = (
            f"The runs do not look like a ridge function: the best fit, with {self._count()}, "
            f"misses by {self.error:.0%} of the output's standard deviation. "
        )
        if self.crowded:
            text += f"More directions would need about {3 * self.projection.shape[1]} more runs "
            text += "each. Raise the budget, or try "
        else:
            text += "Try "
        text += 'model="auto", or model="polynomial" if few inputs interact.'
        if not self.noise_known:
            rest = np.sqrt(max(self.rmse**2 - self.misfit**2, 0)) / self.sd
            text += (
                f" If that part is only noise, the error is about {rest:.2g}; "
                "repeat some runs to let the fit tell."
            )
        return text

    def _count(self) -> str:
        kind = "direction" if self.rank == 1 else "directions"
        logs = " (in their logarithms, where log-distributed)" if self.scaling.logged.any() else ""
        return f"{self.rank} {kind} among {self.projection.shape[1]} inputs{logs}"

    def _in_blocks(self, x: Matrix, function: Callable[[Matrix], Array]) -> Array:
        return in_blocks(function, x, BLOCK // max(x.shape[1], 128))


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelRidge(FittedRidge):
    """link(u) = offset + slope @ u + sum over j of weights[j] * k(|u - centres[j]|²).

    k(s) is exp(-s / 2) for the profile "gaussian", 1 / sqrt(1 + s) for "multiquadric", and
    (1 + sqrt(s)) exp(-sqrt(s)) for "matern". The weights cancel heavily: sum them as doubles.
    """

    profile: Profile
    offset: float
    slope: Vector  # (k,)
    centres: Matrix  # (m, k)
    weights: Vector  # (m,)

    # For `spread` alone. See `numerics.variable_projection.Projection`.
    whitening: Matrix
    link_factor: Matrix
    amplitude: float
    direction_variance: Matrix  # (k, k), of u

    # For the next fit alone.
    penalty: float
    variance: float
    roughness: float
    searched: int  # how many points there were at the last search from scratch

    def link(self, u: Matrix) -> Vector:
        return self.offset + u @ self.slope + radial(self.profile, u, self.centres) @ self.weights

    def link_gradient(self, u: Matrix) -> Matrix:
        values = radial(self.profile, u, self.centres)
        return self.slope + radial_gradient(self.profile, u, self.centres, values, self.weights)

    def link_spread(self, u: Matrix) -> Vector:
        basis = LinkBasis(self.profile, self.centres, self.whitening)
        values = basis.values(u)
        features = basis.features(u, values)
        slopes = self.slope + radial_gradient(self.profile, u, self.centres, values, self.weights)
        beyond_centres = np.maximum(1 - np.sum(features[:, : len(self.centres)] ** 2, axis=1), 0)
        variance = np.sum((features @ self.link_factor) ** 2, axis=1)
        variance += self.amplitude**2 * beyond_centres
        variance += np.sum(slopes @ self.direction_variance * slopes, axis=1)
        return np.asarray(np.sqrt(np.abs(variance)))

    def describe(self) -> str:
        kind = "a link that may have kinks" if self.profile == "matern" else "a smooth link"
        return f"A ridge function of {self._count()}, with {kind}."
