"""Fitting y = g(M A z) by variable projection, with a kernel link g.

A (k, d) has orthonormal rows, and M (k, k) holds the link's inverse length scales. Each round
linearises the model in A, which makes it a Bayesian linear regression

    y = Φ c + J δ + e,    c ~ N(0, σ²/λ),    δ ~ N(0, 1/d),    e ~ N(0, σ²),

where Φ holds the link's features, δ is the change in A, and row i of J is the Kronecker product
of ∇g at point i with the part of z_i that is orthogonal to A. The mean of δ is a Gauss-Newton step.
The evidence chooses λ and σ, and its gradient moves M. While A is poor it chooses a smooth link,
which smooths the search for A.

The linear coefficients c are eliminated, which leaves a problem in A alone (Golub and Pereyra,
2002). Hokanson and Constantine (2018) do so for a polynomial link.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from surrogate.arrays import Matrix, Vector
from surrogate.methods.ridge.finite_differences import Differences
from surrogate.methods.ridge.kernel_link import LinkBasis, LinkKernel
from surrogate.validation.linearised_error import leverages, variance_ratios

# The middle of the prior on M's singular values. A wide Matérn link is nearly a cubic spline.
USUAL_INVERSE_LENGTH: dict[LinkKernel, float] = {
    "gaussian": 0.4,
    "multiquadric": 0.3,
    "matern": 0.1,
}
# The least σ while M moves. Rounding error is less for narrow links, so below this the evidence
# would choose them, and they extrapolate badly.
NOISE_FLOOR = 1e-4
PENALTIES = 10.0 ** np.arange(-13.5, 0, 0.125)  # values of λ to try, over the trace of Φ'Φ
ROUNDING = 1e-13  # the share of a sum of squares that normal equations cannot resolve


@dataclass(frozen=True, eq=False)
class Guess:
    """Where a search stands: A, M, the link's kernel, λ and σ²."""

    directions: Matrix
    metric: Matrix
    kernel: LinkKernel = "gaussian"
    penalty: float = 0.1
    variance: float = 0.3

    @classmethod
    def along(cls, directions: Matrix) -> Guess:
        return cls(directions, 0.5 * np.eye(len(directions)))

    def with_kernel(self, kernel: LinkKernel) -> Guess:
        """A start for another kernel, with the same ratios between the length scales."""
        size = np.abs(np.linalg.det(self.metric)) ** (1 / self.rank)
        metric = self.metric * USUAL_INVERSE_LENGTH[kernel] / size
        return replace(self, metric=metric, kernel=kernel)

    @property
    def rank(self) -> int:
        return len(self.directions)


@dataclass(frozen=True, eq=False)
class LocalOptimum:
    """A finished fit. Vectors have an entry for each row of the `Differences`."""

    guess: Guess
    basis: LinkBasis
    coefficients: Vector
    deviance: float  # -2 log evidence, up to a constant: less is better
    residuals: Vector
    held_out_residuals: Vector  # of the fit without that row
    leverage: Vector  # in the linearised model, so it counts the directions too
    variance_ratios: Vector  # the squared error around each row, over the posterior's variance
    link_factor: Matrix  # F, where F F' is the covariance of the coefficients
    direction_variance: Matrix  # (k, k) the covariance of δ z at a random point z
    slopes: Matrix  # (n, k) the link's gradient with respect to A z at each point


def variable_projection(
    data: Differences, guess: Guess, rounds: int, turn: bool = True
) -> LocalOptimum:
    """Improve `guess` until the evidence stops rising. A stays as it is unless `turn`."""
    best = current = _Linearisation(data, guess, turn, NOISE_FLOOR)
    rate, last_slope, stalled = 1.0, np.zeros_like(guess.metric), 0
    for _ in range(rounds):
        slope = current.metric_gradient()
        agreement = np.sum(slope * last_slope)
        rate *= 1.4 if agreement > 0 else 0.5 if agreement < 0 else 1
        last_slope = slope
        current = _Linearisation(data, current.next_guess(rate * slope), turn, NOISE_FLOOR, current)
        # Far from the noise, a few per cent of the residual is not worth another round.
        enough = max(1, best.spare / 100) * (5 if best.variance < 1e-6 else 0.5)
        stalled = stalled + 1 if current.deviance > best.deviance - enough else 0
        if current.deviance < best.deviance:
            best = current
        if stalled >= (2 if best.variance < (1.5 * NOISE_FLOOR) ** 2 else 3):
            break
    return best.finished()


def polish(data: Differences, fit: LocalOptimum, turn: bool = True) -> LocalOptimum:
    """`fit`, solved to the limit of rounding at the same M if it has reached `NOISE_FLOOR`."""
    if fit.guess.variance > (1.5 * NOISE_FLOOR) ** 2:
        return fit
    first = _Linearisation(data, fit.guess, turn, 0.0)
    second = _Linearisation(
        data, first.next_guess(np.zeros_like(fit.guess.metric)), turn, 0.0, first
    )
    return replace(second.finished(), deviance=fit.deviance)


class _DirectionRegression:
    """The regression on J alone, whose factorisation is most of the work with many inputs."""

    def __init__(self, jacobian: Matrix, variance: float, dimension: int) -> None:
        self.jacobian, self.variance = jacobian, variance
        hessian = jacobian.T @ jacobian
        size = len(hessian)
        damping = variance * dimension + ROUNDING * np.trace(hessian)
        hessian.flat[:: size + 1] += damping
        factor = scipy.linalg.cholesky(hessian.T, lower=True, overwrite_a=True, check_finite=False)
        self.log_determinant = 2 * np.log(np.diag(factor)).sum() - size * np.log(damping)
        self.inverse: Matrix = scipy.linalg.lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
        self.freedom = size - damping * np.einsum("ij,ij->", self.inverse, self.inverse)

    def cost(self, variance: float) -> float:
        """The directions' share of the deviance, if σ² turns out to be `variance`.

        Less noise than was guessed may free the directions that the damping held, so they pay too.
        """
        held = (len(self.inverse) - self.freedom) * bool(self.jacobian.any())
        freed = held * max(np.log(self.variance / variance), 0)
        return float(self.log_determinant + self.freedom * np.log(self.variance) + freed)

    def serves(self, jacobian: Matrix, variance: float) -> bool:
        if jacobian.shape[1] < 300 or not 0.1 < variance / self.variance < 10:
            return False
        return bool(np.linalg.norm(jacobian - self.jacobian) < 0.01 * np.linalg.norm(jacobian))


class _Linearisation:
    """The linearised regression about one guess."""

    def __init__(
        self,
        data: Differences,
        guess: Guess,
        turn: bool,
        floor: float,
        earlier: _Linearisation | None = None,
    ) -> None:
        self.data, self.guess, self.least = data, guess, floor**2
        self.y = data.rows(data.y.copy())
        along = data.z @ guess.directions.T
        self.u = along @ guess.metric.T
        self.basis = LinkBasis.around(
            guess.kernel, self.u, data.stepped, guess.metric, guess.penalty
        )
        self.values = self.basis.radials(self.u)
        self.features = data.rows(self.basis.features(self.u, self.values))
        self.gram, self.moments = self.features.T @ self.features, self.features.T @ self.y
        first = _solve(self.gram, self.moments, guess.penalty)
        self.slopes = self.basis.gradient(self.u, self.values, first) @ guess.metric
        across = data.z - along @ guess.directions if turn else np.zeros((len(along), 1))
        self._eliminate_directions(across, earlier)
        self._maximise_evidence()

    def _eliminate_directions(self, across: Matrix, earlier: _Linearisation | None) -> None:
        jacobian = (self.slopes[:, :, None] * across[:, None, :]).reshape(len(across), -1)
        jacobian, variance = self.data.rows(jacobian), self.guess.variance
        if earlier is not None and earlier.regression.serves(jacobian, variance):
            self.regression: _DirectionRegression = earlier.regression
        else:
            self.regression = _DirectionRegression(jacobian, variance, across.shape[1])
        self.jacobian, self.inverse = self.regression.jacobian, self.regression.inverse
        self.spare = max(len(across) - self.regression.freedom, 2.0)
        # What a change in the directions can imitate of each feature, and of y.
        self.aliased = self.inverse @ (self.jacobian.T @ self.features)
        self.aliased_y = self.inverse @ (self.jacobian.T @ self.y)

    def _maximise_evidence(self) -> None:
        y = self.y
        spectrum, self.modes = np.linalg.eigh(self.gram - self.aliased.T @ self.aliased)
        self.spectrum = np.maximum(spectrum, 0)
        signal = self.modes.T @ (self.moments - self.aliased.T @ self.aliased_y)
        penalties = PENALTIES * np.trace(self.gram)
        solutions = signal / (self.spectrum + penalties[:, None])
        squares = y @ y - self.aliased_y @ self.aliased_y - solutions @ signal
        squares = np.maximum(squares, ROUNDING * (y @ y))
        link_cost = np.log1p(self.spectrum / penalties[:, None]).sum(axis=1)
        variances = np.maximum(squares / self.spare, self.least)
        link_cost += (np.log(variances / penalties) / 4) ** 2  # the amplitude's prior
        choice = np.argmin(self.spare * np.log(variances) + squares / variances + link_cost)
        penalty = float(penalties[choice])
        self.joint = self.modes @ solutions[choice]  # c, if the directions turn as well
        self.gauss_newton_step = self.inverse.T @ (self.aliased_y - self.aliased @ self.joint)
        self.guess = replace(self.guess, penalty=penalty, variance=variances[choice])

        self.coefficients, self.loss = _penalised_fit(self.features, y, penalty, self.gram)
        self.variance = max(self.loss / self.spare, variances[choice])
        self.axes, scales, _ = np.linalg.svd(self.guess.metric)
        self.log_scales = np.log(scales / USUAL_INVERSE_LENGTH[self.guess.kernel])
        self.deviance = float(
            self.spare * np.log(self.variance)
            + self.loss / self.variance
            + link_cost[choice]
            + self.regression.cost(self.variance)
            + self.log_scales @ self.log_scales
            - 2 * np.log(self.data.scale).sum()
        )

    def _projected_features(self) -> Matrix:
        return self.features - self.jacobian @ (self.inverse.T @ self.aliased)

    def _joint_residuals(self) -> Vector:
        return np.asarray(
            self.y - self.features @ self.joint - self.jacobian @ self.gauss_newton_step
        )

    def metric_gradient(self) -> Matrix:
        """The deviance's gradient in S, for M ← exp(S) M, over a rough measure of its curvature."""
        shrunk = self.spectrum + self.guess.penalty
        by_feature = self._projected_features() @ ((self.modes / shrunk) @ self.modes.T)
        by_feature -= np.outer(self._joint_residuals() / self.guess.variance, self.joint)
        by_point = self.basis.gradient(self.u, self.values, self.data.transposed(by_feature))
        half = by_point.T @ self.u + (self.axes * self.log_scales) @ self.axes.T
        if self.guess.kernel == "matern":  # it stays wide, to extrapolate in straight lines
            half -= np.trace(half) / len(half) * np.eye(len(half))
        slope: Matrix = (half + half.T) / (4 + 4 * np.sum(self.spectrum / shrunk) / self.guess.rank)
        return slope

    def next_guess(self, slope: Matrix) -> Guess:
        """The next guess: a Gauss-Newton step in A, cut back until it helps, and a step in M."""
        guess, directions = self.guess, self.guess.directions
        for length in (1, 1 / 3, 1 / 10) if self.gauss_newton_step.any() else ():
            trial = guess.directions + length * self.gauss_newton_step.reshape(guess.rank, -1)
            u = self.data.z @ (guess.metric @ trial).T
            features = self.data.rows(self.basis.features(u))
            if _penalised_fit(features, self.y, guess.penalty)[1] < self.loss:
                left, _, right = np.linalg.svd(trial, full_matrices=False)
                directions = left @ right
                break
        changes, axes = np.linalg.eigh(-slope)
        metric = (axes * np.exp(np.clip(changes, -0.35, 0.35))) @ axes.T @ guess.metric
        return replace(guess, directions=directions, metric=metric)

    def finished(self) -> LocalOptimum:
        guess = replace(self.guess, variance=self.variance)
        root = self.modes / np.sqrt(self.spectrum + guess.penalty)
        hat_root = np.hstack([self.jacobian @ self.inverse.T, self._projected_features() @ root])
        leverage = leverages(hat_root)
        # Leaving a row out magnifies its residual in the linearised model, to which `leverage`
        # belongs, and not the part that one more step would remove.
        residuals, joint = self.y - self.features @ self.coefficients, self._joint_residuals()
        direction_variance = np.zeros((guess.rank, guess.rank))
        if self.jacobian.any():
            factor = np.vstack([self.inverse, (self.aliased @ root).T @ self.inverse])
            factor = factor.reshape(-1, guess.directions.shape[1])
            factor -= factor @ guess.directions.T @ guess.directions
            factor = factor.reshape(-1, *guess.directions.shape)
            direction_variance = guess.variance * np.einsum("iaj,ibj->ab", factor, factor)
        runs = np.flatnonzero(~self.data.stepped)
        radius = np.linalg.norm(self.data.z[runs] @ guess.directions.T, axis=1)
        outer = runs[np.argsort(-radius)[: min(len(runs) // 4, 5 * guess.rank)]]
        return LocalOptimum(
            guess=guess,
            basis=self.basis,
            coefficients=self.coefficients,
            deviance=self.deviance,
            residuals=residuals,
            held_out_residuals=residuals + joint * leverage / (1 - leverage),
            variance_ratios=variance_ratios(joint / np.sqrt(self.variance), hat_root, runs, outer),
            leverage=leverage,
            link_factor=np.sqrt(guess.variance) * root,
            direction_variance=direction_variance,
            slopes=self.basis.gradient(self.u, self.values, self.coefficients) @ guess.metric,
        )


def _solve(gram: Matrix, moments: Vector, penalty: float) -> Vector:
    penalty = max(penalty, PENALTIES[0] * np.trace(gram))
    return np.asarray(np.linalg.solve(gram + penalty * np.eye(len(gram)), moments), dtype=float)


def _penalised_fit(
    features: Matrix, y: Vector, penalty: float, gram: Matrix | None = None
) -> tuple[Vector, float]:
    """The c that minimises |y - Φ c|² + λ |c|², and that minimum."""
    coefficients = _solve(features.T @ features if gram is None else gram, features.T @ y, penalty)
    residuals = y - features @ coefficients
    return coefficients, float(residuals @ residuals + penalty * coefficients @ coefficients)
