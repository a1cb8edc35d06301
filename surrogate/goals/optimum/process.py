"""A Gaussian process that is quick to fit, and most exact near one point: Taylor's series.

The emulator's own is fitted for accuracy everywhere, and searches for its kernel for seconds.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
from scipy.linalg import lapack

from surrogate.arrays import Matrix, Vector
from surrogate.goals.optimum.warping import ShiftedLog
from surrogate.numerics.conditioning import jittered_cholesky

_SMOOTHNESS = 2  # α of the rational quadratic term, which mixes many length scales
JITTER = 1e-12  # of the diagonal, so a standard error is never below a millionth of the range
#: The mean of the normal prior on the log variance of each term, in `TaylorKernel`'s order.
_LOG_VARIANCES = np.array([0.0, -2.0, -2.0, -1.0, -8.0, -14.0])
_VARIANCE_SD = 3.5  # so broad that a few runs can show an output to be exactly quadratic
_NOISY_NUGGET, _ABSENT = -4.0, -80.0
_LOG_RATE, _RATE_SD = -0.3, 0.8
_TAILS = 4.0  # degrees of freedom of Student's t, which lets an idle input drop out
_FAINTER = 7.0  # in log variance, for all but the linear term
_MOST_EVALUATIONS = 50


@dataclass(frozen=True, eq=False)
class TaylorKernel:
    """v₁ u.u' + v₂ u².u'² + v₃ (u.u')² + v₄ (1 + |u - u'|² / 2α)^-α, with u = `rates` z.

    z is 0 at the centre. A run has a further variance of its own, v₅ |u|⁶ + v₆. The first part is
    the remainder of the series, by which distant runs count less if they do not fit in.
    """

    rates: Vector
    variances: Vector

    @classmethod
    def of(cls, parameters: Vector) -> TaylorKernel:
        return cls(np.exp(parameters[:-6]), np.exp(parameters[-6:]))

    def between(self, left: Matrix, right: Matrix) -> Matrix:
        terms = _terms(left * self.rates, right * self.rates)[0]
        return np.asarray(sum(v * term for v, term in zip(self.variances, terms, strict=False)))

    def variance(self, z: Matrix) -> Vector:
        squares, (linear, pure, mixed, curved, *_) = (z * self.rates) ** 2, self.variances
        length = squares.sum(axis=1)
        return np.asarray((linear + mixed * length) * length + pure * (squares**2).sum(1) + curved)

    def nugget(self, z: Matrix) -> Vector:
        return np.asarray(self.variances[4] * (z**2 @ self.rates**2) ** 3 + self.variances[5])


def _terms(u: Matrix, other: Matrix) -> tuple[list[Matrix], Matrix]:
    """Each term's matrix, and the derivative of the last by the squared distance."""
    dot, squares, others = u @ other.T, u * u, other * other
    apart = np.maximum(squares.sum(axis=1)[:, None] + others.sum(axis=1) - 2 * dot, 0)
    base = 1 / (1 + apart / (2 * _SMOOTHNESS))
    curved = base**_SMOOTHNESS
    return [dot, squares @ others.T, dot * dot, curved], curved * base / -2


@dataclass(frozen=True, eq=False)
class LocalProcess:
    """Ordinary kriging of the columns of g (n, k) at z (n, p), which share one kernel.

    Variances are in units of the products of the `residuals`.
    """

    kernel: TaylorKernel
    z: Matrix
    g: Matrix

    @cached_property
    def _factor(self) -> Matrix:
        matrix = self.kernel.between(self.z, self.z)
        return jittered_cholesky(matrix, self.kernel.nugget(self.z), JITTER)

    def _whitened(self, columns: Matrix) -> Matrix:
        return np.asarray(lapack.dtrtrs(self._factor, columns, lower=1)[0])

    @cached_property
    def _solved(self) -> tuple[Vector, Vector, Matrix]:
        """The whitened ones, the constant mean, and the whitened residuals."""
        ones, values = self._whitened(np.ones(len(self.z))), self._whitened(self.g)
        constant = ones @ values / (ones @ ones)
        return ones, constant, values - np.outer(ones, constant)

    @property
    def residuals(self) -> Matrix:
        """(n, k), whose products are the columns' covariance at a variance of 1."""
        return np.asarray(self._solved[2] / np.sqrt(max(len(self.z) - 1, 1)))

    @property
    def log_volume(self) -> float:
        """(log det K + log 1ᵀK⁻¹1) / 2."""
        return float(
            np.log(self._factor.diagonal()).sum() + np.log(np.linalg.norm(self._solved[0]))
        )

    def mean(self, z: Matrix) -> Matrix:
        return np.asarray(self._solved[1] + self.kernel.between(z, self.z) @ self._weights)

    @cached_property
    def _weights(self) -> Matrix:
        return np.asarray(lapack.dtrtrs(self._factor, self._solved[2], lower=1, trans=1)[0])

    def at(self, z: Matrix) -> tuple[Matrix, Vector]:
        """The mean (m, k) and the variance (m,), without the nugget."""
        explained, unknown = self._explained(z)
        prior, (_, constant, residuals) = self.kernel.variance(z), self._solved
        left = prior - np.einsum("ij,ij->j", explained, explained) + unknown**2
        return constant + explained.T @ residuals, np.maximum(left, 0) + JITTER * prior

    def covariance(self, left: Matrix, right: Matrix) -> Matrix:
        (first, a), (second, b) = self._explained(left), self._explained(right)
        return self.kernel.between(left, right) - first.T @ second + np.outer(a, b)

    def conditioned(self, z: Matrix) -> LocalProcess:
        """As if runs at z had come out as predicted."""
        return replace(self, z=np.vstack([self.z, z]), g=np.vstack([self.g, self.at(z)[0]]))

    def _explained(self, z: Matrix) -> tuple[Matrix, Vector]:
        explained, ones = self._whitened(self.kernel.between(z, self.z).T), self._solved[0]
        return explained, (1 - ones @ explained) / np.sqrt(ones @ ones)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Of y (n, k) at z, after `warping`. Costs are minus the log of it times the prior.

    The mean is integrated out and the scale is at its best, so with P the inverse covariance less
    its part along the constant, the cost is ((n - 1) log gᵀPg + log det K + log 1ᵀK⁻¹1) / 2.
    """

    z: Matrix
    y: Matrix
    noisy: bool
    local: bool

    @cached_property
    def start(self) -> Vector:
        remainder, nugget = _LOG_VARIANCES[4:]
        own = [remainder if self.local else _ABSENT, _NOISY_NUGGET if self.noisy else nugget]
        variances = np.append(_LOG_VARIANCES[:4], own)
        return np.append(np.full(self.z.shape[1], _LOG_RATE), variances)

    def best(self, warping: ShiftedLog | None) -> tuple[float, LocalProcess, ShiftedLog | None]:
        """The least cost, with the process and the warping that have it."""
        start = np.append(self.start, warping.log_gap if warping else 0.0)
        reach = np.append(np.repeat([6.0, 30.0], [self.z.shape[1], 6]), 12.0)
        found = scipy.optimize.minimize(
            self.cost,
            start,
            args=(warping,),
            jac=True,
            method="L-BFGS-B",
            bounds=np.column_stack([start - reach, start + reach / 2]),
            options={"maxfun": _MOST_EVALUATIONS, "ftol": 1e-4, "gtol": 0.05},
        )
        warping = warping and replace(warping, log_gap=found.x[-1])
        g = warping(self.y) if warping else self.y
        return found.fun, LocalProcess(TaylorKernel.of(found.x[:-1]), self.z, g), warping

    def likeliest(self, warpings: list[ShiftedLog | None]) -> ShiftedLog | None:
        """Under the prior's own kernel, or one that is nearly all trend."""
        g = np.hstack([each(self.y) if each else self.y for each in warpings])
        prices = np.array([each.price(self.y)[0] if each else 0.0 for each in warpings])
        costs = []
        for fainter in (0, _FAINTER):
            kernel = TaylorKernel.of(self.start - fainter * (np.arange(len(self.start))[::-1] < 5))
            process = LocalProcess(kernel, self.z, g)
            squares = np.sum(process.residuals**2, axis=0) + 1e-300
            costs.append((len(g) - 1) / 2 * np.log(squares) + process.log_volume + prices)
        return warpings[int(np.min(costs, axis=0).argmin())]

    def cost(self, parameters: Vector, warping: ShiftedLog | None) -> tuple[float, Vector]:
        """And its gradient, by the log rates, the log variances and the warping's log gap."""
        (n, p), kernel = self.z.shape, TaylorKernel.of(parameters[:-1])
        u, v = self.z * kernel.rates, kernel.variances
        terms, slope = _terms(u, u)
        squares = u * u
        length = squares.sum(axis=1)
        stacked = np.array(terms).reshape(4, -1)
        factor = jittered_cholesky((v[:4] @ stacked).reshape(n, n), v[4] * length**3 + v[5], JITTER)
        inverse = lapack.dtrtri(factor, lower=1)[0]
        ones = inverse.sum(axis=1)
        inverse -= np.outer(ones, ones @ inverse / (ones @ ones))
        warping = warping and replace(warping, log_gap=parameters[-1])
        residuals = inverse @ (warping(self.y) if warping else self.y)
        scale = np.vdot(residuals, residuals) / (n - 1) + 1e-300
        cost = ((n - 1) * np.log(scale) + np.log(ones @ ones)) / 2 + np.log(factor.diagonal()).sum()

        weights = inverse.T @ residuals
        misfit = (inverse.T @ inverse - weights @ weights.T / scale) / 2
        own = misfit.diagonal().copy()
        misfit.flat[:: n + 1] *= 1 + JITTER
        curved = misfit * slope * v[3]
        mixed = 2 * v[0] * misfit + 4 * v[2] * misfit * terms[0] - 4 * curved
        gradient = np.zeros(p + 7)
        gradient[:p] = np.einsum("ij,ij->j", u, mixed @ u + 4 * v[1] * u * (misfit @ squares))
        gradient[:p] += (4 * curved.sum(axis=1) + 6 * v[4] * own * length**2) @ squares
        gradient[p:-1] = v * np.append(stacked @ misfit.ravel(), [own @ length**3, own.sum()])
        if warping:
            price, by_gap = warping.price(self.y)
            cost += price
            gradient[-1] = by_gap + np.vdot(weights, warping.by_log_gap(self.y)) / scale

        away = parameters[:-1] - self.start
        rates, variances = away[:p] / _RATE_SD, away[p:] / _VARIANCE_SD
        cost += (_TAILS + 1) / 2 * np.log1p(rates**2 / _TAILS).sum() + variances @ variances / 2
        gradient[:p] += (_TAILS + 1) * rates / (_TAILS + rates**2) / _RATE_SD
        gradient[p:-1] += variances / _VARIANCE_SD
        return float(cost), gradient
