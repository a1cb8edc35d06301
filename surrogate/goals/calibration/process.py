"""A Gaussian process of many values at once, which is most exact where the data are matched.

The emulator's own is fitted for accuracy everywhere, after a compression that is too coarse here.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from scipy.linalg import lapack
from scipy.special import exprel

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.inputs import Inputs
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.conditioning import jittered_cholesky

JITTER = 1e-12  # of the diagonal
#: The mean and the sd of the normal priors on logarithms, in `DriftKernel`'s order.
_SLOPE, _RATE = (-0.7, 1.0), (-0.7, 0.8)
_ACTIVE, _TREND, _REMOTE = (-1.5, 1.5), (0.0, 2.0), (-8.0, 4.0)
_EXACT, _NOISY = (-24.0, 8.0), (-5.0, 4.0)
_REPLICAS = 4  # the most independent functions that the values are taken to amount to
_MOST_EVALUATIONS = 40
_ENTRIES = 2**18  # of a kernel matrix, at a time


@dataclass(frozen=True, eq=False)
class BoxCoxFeatures:
    """A column for each number and label, bent by a power λ as Box and Cox do: (e^λL - 1) / λ.

    L is the logarithm of a positive input over its median, and else the standardised input.
    """

    inputs: Inputs
    logged: Mask
    shift: Vector
    median: Vector
    spread: Vector  # of L

    @classmethod
    def of(cls, inputs: Inputs) -> BoxCoxFeatures:
        typical = inputs.typical(64)
        logged = (inputs.bounds[0] >= 0) & ~inputs.categorical & (np.ptp(typical, axis=0) > 0)
        # An input that can be 0 is moved a little, so that its logarithm stays finite.
        shift = 0.1 * typical.std(axis=0) * ~inputs.scaling.logged
        logs = np.log(typical + shift, out=typical, where=logged)
        spread = np.where(np.ptp(logs, axis=0) > 0, logs.std(axis=0), 1.0)
        return cls(inputs, logged, shift, np.median(logs, axis=0), spread)

    def __call__(self, x: Matrix) -> Matrix:
        """Before any bending, with a standard deviation of about 1."""
        columns, labels = self._layout
        logs = np.log(np.maximum(x + self.shift, 1e-300), out=x.copy(), where=self.logged)
        numbers = (logs - self.median) / self.spread
        return np.where(labels < 0, numbers[:, columns], x[:, columns] == labels)

    @cached_property
    def bends(self) -> tuple[Vector, Vector]:
        """The mean and the sd of the prior on λ times the spread. λ = 1 undoes the logarithm."""
        columns, _ = self._layout
        plain = self.logged & ~self.inputs.scaling.logged
        mean = np.where(plain, self.spread / 2, 0)
        sd = np.where(self.logged, np.minimum(0.6 * self.spread, 0.35), 0.1) + 0.02
        return mean[columns], sd[columns]

    @cached_property
    def _layout(self) -> tuple[Integers, Integers]:
        return self.inputs.by_label()


def _bent(z: Matrix, bends: Vector) -> Matrix:
    return np.asarray(z * exprel(np.minimum(bends * z, 20)))


@dataclass(frozen=True, eq=False)
class DriftKernel:
    """(1 + p.p') R + trend p.p', with the rational quadratic R = (1 + |q - q'|² / 2)⁻².

    For the bent features t less those of the `centre`, p is `slopes` t, so that the function is a
    plane whose coefficients drift. q is `rates` t, and t along the `active` directions.
    """

    centre: Vector
    bends: Vector
    slopes: Vector
    rates: Vector
    active: Matrix
    trend: float
    remote: float  # the nugget for each unit of a run's remoteness
    nugget: float

    def embedded(self, z: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """t, p and q."""
        t = _bent(z, self.bends) - _bent(self.centre, self.bends)
        return t, t * self.slopes, np.hstack([t * self.rates, t @ self.active])

    def between(self, left: tuple[Matrix, ...], right: tuple[Matrix, ...]) -> Matrix:
        """Of the differences from the first run, which keeps the digits of runs close to it."""
        (_, p, q), (_, other_p, other_q) = left, right
        half, other_half = np.sum(q * q, axis=1) / 2, np.sum(other_q**2, axis=1) / 2
        matrix = _fall(np.maximum(half[:, None] + other_half - q @ other_q.T, 0))
        plane = p @ other_p.T
        plane *= 1 + self.trend - matrix
        plane -= matrix
        plane += (_fall(half) + self.nugget)[:, None]
        plane += _fall(other_half)
        return np.asarray(plane)

    def variance(self, at: tuple[Matrix, ...]) -> Vector:
        _, p, q = at
        plane = (1 + self.trend) * np.sum(p * p, axis=1)
        return np.asarray(plane + 2 * _fall(np.sum(q * q, axis=1) / 2) + self.nugget)


def _fall(half_square: Matrix) -> Matrix:
    """1 - R."""
    share = half_square / (1 + half_square)
    return np.asarray(share * (2 - share))


def _whitening(matrix: Matrix, nuggets: Vector) -> Matrix:
    """The inverse of the lower Cholesky factor."""
    factor = jittered_cholesky(matrix, nuggets + 1e-300, JITTER)
    return np.asarray(lapack.dtrtri(factor, lower=1)[0])


@dataclass(frozen=True, eq=False)
class MarginalLikelihood:
    """Of the differences y (n - 1, k) from the first of the runs at z (n, p), times the prior."""

    z: Matrix
    y: Matrix
    remoteness: Vector
    prior: Matrix  # (2, parameters): means and standard deviations

    @cached_property
    def directions(self) -> Matrix:
        """(p, r) along which the values change most near the first run, by a weighted plane."""
        steps = self.z[1:] - self.z[0]
        weights = 1 / (np.sum(steps**2, axis=1, keepdims=True) + 0.1)
        steps, p = steps * weights, steps.shape[1]
        slopes = np.linalg.solve(steps.T @ steps + 1e-3 * np.eye(p), steps.T @ (self.y * weights))
        directions, sizes, _ = np.linalg.svd(slopes, full_matrices=False)
        return np.asarray((directions * sizes / (sizes[0] or 1))[:, :6])

    def kernel(self, parameters: Vector) -> DriftKernel:
        bends, slopes, rates = parameters[:-4].reshape(3, -1)
        active, trend, remote, nugget = np.exp(parameters[-4:])
        scales = np.exp(slopes), np.exp(rates), active * self.directions
        return DriftKernel(self.z[0], bends, *scales, trend, remote, nugget)

    def best(self) -> DriftKernel:
        mean, sd = self.prior

        def standardised(scores: Vector) -> tuple[float, Vector]:
            cost, gradient = self.cost(mean + np.sqrt(sd) * scores)
            return cost + scores**2 @ (0.5 / sd), gradient * np.sqrt(sd) + scores / sd

        found = scipy.optimize.minimize(
            standardised,
            np.zeros(len(mean)),
            jac=True,
            method="L-BFGS-B",
            bounds=np.outer(np.sqrt(sd), [-7, 4]),
            options={"maxfun": _MOST_EVALUATIONS, "ftol": 1e-4, "gtol": 0.1},
        )
        return self.kernel(mean + np.sqrt(sd) * found.x)

    def cost(self, parameters: Vector) -> tuple[float, Vector]:
        """r ((n - 1) log tr yᵀK⁻¹y + log det K) / 2 for r replicas, and its gradient."""
        kernel, (n, width) = self.kernel(parameters), self.z.shape
        t, p, q = kernel.embedded(self.z)
        others, remote = (t[1:], p[1:], q[1:]), kernel.remote * self.remoteness[1:]
        whitening = _whitening(kernel.between(others, others), remote + kernel.nugget)
        white = whitening @ self.y
        replicas = min(_REPLICAS, self.y.shape[1])
        size = np.vdot(white, white) + 1e-300
        cost = replicas * ((n - 1) / 2 * np.log(size) - np.log(whitening.diagonal()).sum())

        weights = whitening.T @ white * np.sqrt((n - 1) / size)
        misfit = np.empty((n, n))  # the derivative by each entry of the runs' own covariance
        misfit[1:, 1:] = replicas / 2 * (whitening.T @ whitening - weights @ weights.T)
        misfit[0, 1:] = misfit[1:, 0] = -misfit[1:, 1:].sum(axis=0)
        misfit[0, 0] = -misfit[0, 1:].sum()
        half, plane = np.sum(q * q, axis=1) / 2, p @ p.T
        root = 1 / (1 + np.maximum(half[:, None] + half - q @ q.T, 0))
        pull = misfit * (1 + plane) * root * root * root
        by_p = 2 * (misfit * (root * root + kernel.trend)) @ p
        by_q = 4 * (pull @ q - pull.sum(axis=1)[:, None] * q)
        by_t = by_p * kernel.slopes + by_q[:, :width] * kernel.rates
        by_t += by_q[:, width:] @ kernel.active.T
        turned = (_bent(self.z, kernel.bends + 1e-5) - _bent(self.z, kernel.bends - 1e-5)) / 2e-5
        along_q = np.sum(by_q * q, axis=0)
        last = [
            along_q[width:].sum(),
            kernel.trend * np.vdot(misfit, plane),
            remote @ misfit.diagonal()[1:],
            kernel.nugget * misfit.trace(),
        ]
        by_bends = np.sum(by_t * (turned - turned[0]), axis=0)
        return cost, np.concatenate([by_bends, np.sum(by_p * p, axis=0), along_q[:width], last])


@dataclass(frozen=True, eq=False)
class VectorProcess:
    """y(x) = `first` + scores(x) `basis`. The scores' errors are independent: `errors` × s(x).

    All values share one kernel, so the covariance is s²(x) Σ.
    """

    features: BoxCoxFeatures
    kernel: DriftKernel
    runs: tuple[Matrix, ...]  # embedded, without the first
    whitening: Matrix
    first: Vector
    loadings: Matrix  # (n - 1, k)
    basis: Matrix  # (k, m), with orthonormal rows
    errors: Vector
    noisy: bool

    @classmethod
    def fit(
        cls,
        features: BoxCoxFeatures,
        x: Matrix,
        y: Matrix,
        remoteness: Vector,
        noisy: bool,
        most: int,
    ) -> VectorProcess:
        """To y (n, m) at distinct points, the best first, with at most `most` scores.

        A run's `remoteness` gives it a nugget: it counts less if it does not fit in with the rest.
        """
        z, (left, sizes, right) = features(x), np.linalg.svd(y[1:] - y[0], full_matrices=False)
        rank = max(int(np.sum(sizes > 1e-10 * sizes[0])), 1)
        scores, width = (left * sizes)[:, :rank], z.shape[1]
        rate = _RATE[0] - np.log(width) / 2, _RATE[1]
        logs = [_SLOPE] * width + [rate] * width + [_ACTIVE, _TREND, _REMOTE]
        prior = np.hstack([features.bends, np.transpose([*logs, _NOISY if noisy else _EXACT])])
        kernel = MarginalLikelihood(z, scores[:, :24] / (sizes[0] or 1), remoteness, prior).best()
        runs = kernel.embedded(z[1:])
        nuggets = kernel.remote * remoteness[1:] + kernel.nugget
        whitening = _whitening(kernel.between(runs, runs), nuggets)
        left, sizes, turn = np.linalg.svd(whitening @ scores, full_matrices=False)
        k = min(rank, most)
        loadings, basis = (left * sizes)[:, :k], turn[:k] @ right[:rank]
        errors = _errors(whitening, loadings, width)
        return cls(features, kernel, runs, whitening, y[0], loadings, basis, errors, noisy)

    def at(self, x: Matrix) -> tuple[Matrix, Vector]:
        """The scores (n, k), and s² (n,)."""
        both = in_blocks(self._at, x, _ENTRIES // len(self.whitening))
        return both[:, :-1], both[:, -1]

    def _at(self, x: Matrix) -> Matrix:
        at, explained = self._explained(x)
        prior = self.kernel.variance(at)
        left = np.maximum(prior - np.einsum("ij,ij->i", explained, explained), JITTER * prior)
        return np.column_stack([explained @ self.loadings, left + self.roughness])

    @property
    def roughness(self) -> float:
        """The part of s² that no run lowers. A noisy simulator's mean has none."""
        return self.kernel.nugget * (not self.noisy)

    def mean(self, x: Matrix) -> Matrix:
        return np.asarray(self.first + self.at(x)[0] @ self.basis)

    def covariance(self, x: Matrix) -> Matrix:
        """(n, n) of the smooth part of s."""
        at, explained = self._explained(x)
        return self.kernel.between(at, at) - explained @ explained.T

    def _explained(self, x: Matrix) -> tuple[tuple[Matrix, ...], Matrix]:
        at = self.kernel.embedded(self.features(x))
        return at, self.kernel.between(at, self.runs) @ self.whitening.T


def _errors(whitening: Matrix, loadings: Matrix, width: int) -> Vector:
    """Each score's error at s = 1, from how well the best runs are predicted when held out.

    The j-th direction of a sample of n is fitted with n - j degrees of freedom. So the sample
    understates its variance by n / (n - j), and a new point strays into it by as much again.
    """
    n, k = loadings.shape
    squares = np.sum(loadings**2, axis=0) / n
    held_out = (whitening.T @ loadings) ** 2 / np.sum(whitening**2, axis=0)[:, None]
    weights = np.exp(-np.arange(n) / (1.5 * width + 3))  # a plane's worth of runs, and some
    local = (weights @ held_out + squares) / (weights.sum() + 1)
    return np.asarray(np.sqrt(local) * n / (n - np.arange(k)))
