"""A fitted ridge function: plain arrays, and the formulas that use them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import scipy

from surrogate import numerics
from surrogate.arrays import Array, Integers, Matrix, Vector
from surrogate.contracts.model import FittedModel
from surrogate.contracts.posterior import Posterior
from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.inputs.space import Scaling
from surrogate.methods.ridge.kernel_link import LinkBasis, LinkKernel, RadialBasis
from surrogate.methods.ridge.posterior import direction_posterior
from surrogate.numerics.blocks import in_blocks
from surrogate.validation.discrepancy import with_discrepancy
from surrogate.validation.linear_posterior import IndependentSum, LinearPosterior

BLOCK = 1 << 15  # numbers in the largest temporary array, which then stays in the cache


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
    def link_error(self, u: Matrix) -> Vector:
        """(n,) the standard error, but for the misfit."""

    @abstractmethod
    def ridge_posterior(self, inputs: Inputs) -> Posterior:
        """Of the error that there would be if the simulator were exactly a ridge."""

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
        matrix, shift, any_logged = self._affine
        if any_logged:
            x = np.log(x, out=x.copy(), where=self.scaling.logged)
        return np.asarray((matrix.dot(x.T) - shift).T)

    def predict(self, x: Matrix) -> Vector:
        return self._in_blocks(x, lambda part: self.link(self.project(part)))

    def gradient(self, x: Matrix) -> Matrix:
        def at(part: Matrix) -> Matrix:
            by_z = self.link_gradient(self.project(part)) @ self.projection
            return by_z * self.scaling.derivative(part if self._affine[2] else part[:1])

        return self._in_blocks(x, at)

    def unpenalised_error(self, x: Matrix) -> Vector:
        along = self._in_blocks(x, lambda part: self.link_error(self.project(part)))
        return np.hypot(along, self.misfit)

    def posterior(self, inputs: Inputs, points: Matrix) -> Posterior:
        return with_discrepancy(self.ridge_posterior(inputs), self.misfit, self, inputs, points)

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

    @cached_property
    def _affine(self) -> tuple[Matrix, Matrix, bool]:
        matrix = self.projection / self.scaling.scale
        return matrix, (matrix @ self.scaling.shift)[:, None], bool(self.scaling.logged.any())

    @property
    def _link_size(self) -> int:
        """How many numbers the link forms for each point."""
        return 8

    def _in_blocks(self, x: Matrix, function: Callable[[Matrix], Array]) -> Array:
        return in_blocks(function, x, max(BLOCK // (x.shape[1] // 2 + self._link_size), 128))


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelRidge(FittedRidge):
    """link(u) = offset + slope @ u + sum over j of weights[j] * k(|u - centres[j]|²).

    `RadialBasis` gives k for each `kernel`. The weights cancel heavily: sum them as doubles.
    """

    kernel: LinkKernel
    offset: float
    slope: Vector  # (k,)
    centres: Matrix  # (m, k)
    weights: Vector  # (m,)

    # For the posterior alone. See `variable_projection.LocalOptimum`.
    whitening: Matrix
    link_factor: Matrix
    amplitude: float
    direction_variance: Matrix  # (k, k), of u

    # For the next fit alone.
    penalty: float
    variance: float
    nugget: float  # see `finite_differences.Differences`
    searched: int  # how many points there were at the last search from scratch

    former_names: ClassVar = {"profile": "kernel", "roughness": "nugget"}

    def __post_init__(self) -> None:
        # The compiled loops check no index, and these arrays may come from a store.
        if self.centres.shape != (*self.weights.shape, self.rank) or len(self.slope) != self.rank:
            raise ValueError("the arrays of a ridge's link do not fit together")

    def link(self, u: Matrix) -> Vector:
        if self.kernel == "multiquadric":
            return np.asarray(self._radials(u).dot(self.weights) + u.dot(self.slope) + self.offset)
        if u.shape[1:] != self.slope.shape:
            raise InputError(f"u needs a column for each direction, and has shape {u.shape}.")
        return numerics.loops.expansion(*self._as_process, np.ascontiguousarray(u, dtype=float))

    def link_gradient(self, u: Matrix) -> Matrix:
        return self.slope + self._radials.gradient(u, self._radials(u), self.weights)

    def link_error(self, u: Matrix) -> Vector:
        """The root of a² (1 - |φ_k|²) + |φ F|² + ∇gᵀ V ∇g: the Nyström remainder, the variance of
        the features' coefficients, and that of the directions."""
        values = self._radials(u)
        slopes = self.slope + self._radials.gradient(u, values, self.weights)
        triangular_product = partial(scipy.linalg.blas.dtrmm, 1.0, overwrite_b=1)
        whitened = triangular_product(self.whitening.T, values.T, lower=1).T
        variance = self.amplitude**2 * np.maximum(1 - np.vecdot(whitened, whitened), 0)
        features = np.hstack([whitened, u, np.ones((len(u), 1))])
        moved = triangular_product(self._link_triangle, features.T).T
        variance += np.vecdot(moved, moved) + np.vecdot(slopes @ self.direction_variance, slopes)
        return np.asarray(np.sqrt(np.abs(variance)))

    def ridge_posterior(self, inputs: Inputs) -> Posterior:
        """The terms of `link_error`, less the Nyström remainder, which only the rescaling adds."""
        basis, factor = LinkBasis(self._radials, self.whitening), self.link_factor
        link = LinearPosterior(
            lambda x: basis.features(self.project(x)), np.zeros(len(factor)), factor, self.noise
        )
        directions = direction_posterior(
            inputs, self.scaling, self.projection, self.link_gradient, self.direction_variance
        )
        return IndependentSum(link, directions)

    def with_variance_times(self, factor: float) -> KernelRidge:
        return replace(
            self,
            link_factor=self.link_factor * factor**0.5,
            amplitude=self.amplitude * factor**0.5,
            direction_variance=self.direction_variance * factor,
        )

    def describe(self) -> str:
        kind = "a link that may have kinks" if self.kernel == "matern" else "a smooth link"
        return f"A ridge function of {self._count()}, with {kind}."

    @cached_property
    def _radials(self) -> RadialBasis:
        return RadialBasis(self.kernel, self.centres)

    @cached_property
    def _as_process(self) -> tuple[Vector, Integers, Array, Matrix, Matrix]:
        """The link as one term of a Gaussian process, whose loops are 2 to 4 times as fast."""
        smooth, geometry = self.kernel == "gaussian", np.zeros((1, 3, self.rank))
        geometry[0, 0] = 1 if smooth else 3**-0.5
        shapes = np.array([numerics.loops.GAUSSIAN if smooth else numerics.loops.MATERN32])
        plane = np.append(self.offset, self.slope)
        return plane, shapes, geometry, self.centres.T.copy(), self.weights[None].copy()

    @cached_property
    def _link_triangle(self) -> Matrix:
        """As good as `link_factor` transposed, and half the work to multiply by."""
        return np.asfortranarray(np.linalg.qr(self.link_factor.T, mode="r"))

    @property
    def _link_size(self) -> int:
        return len(self.weights) + 8
