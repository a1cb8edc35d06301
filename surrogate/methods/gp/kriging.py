"""Ordinary kriging: a Gaussian process given observations, with an unknown mean and scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.methods.gp.expansion import KernelExpansion
from surrogate.methods.gp.kernel import Kernel
from surrogate.methods.gp.output_warping import OutputWarping
from surrogate.saved import Saved

JITTER = 1e-13  # as a share of the diagonal: little more than rounding, since it limits accuracy
PANEL = 128
MOST_OPTIMISED = 1000  # observations up to which each term's matrix is kept, for derivatives


@dataclass(frozen=True, eq=False)
class TrainingSet(Saved, tag="Sample"):
    """Standardised inputs t (n, d), and the mean y in [0, 1] of `count` runs at each.

    `scatter` is the sum of squares of a point's runs about their mean. y is censored at `bounds`,
    which are infinite unless the output rests on a floor or a ceiling.
    """

    index: Integers  # of each observation, among all that there are
    t: Matrix
    y: Vector
    count: Integers
    scatter: Vector
    bounds: Vector

    def __len__(self) -> int:
        return len(self.y)

    @property
    def clipped(self) -> Vector:
        """y as the simulator gave it."""
        return np.clip(self.y, *self.bounds)

    def rows(self, chosen: Integers) -> TrainingSet:
        runs = self.count[chosen], self.scatter[chosen]
        return TrainingSet(self.index[chosen], self.t[chosen], self.y[chosen], *runs, self.bounds)

    def subset(self, size: int) -> TrainingSet:
        """At most `size` rows, from all over, since tables often come sorted."""
        if size >= len(self):
            return self
        lot = np.random.default_rng(0).random(self.index.max() + 1)[self.index]
        return self.rows(np.sort(np.argsort(lot)[:size]))

    def warped(self, output_warping: OutputWarping) -> tuple[Vector, Vector, float]:
        """g(y) and its scatter, in a unit that makes the warping's Jacobian 1, and that unit."""
        g, log_slope = output_warping(self.y)
        log_unit = log_slope @ self.count / self.count.sum()
        unit = float(np.exp(log_unit))
        return g / unit, self.scatter * np.exp(2 * (log_slope - log_unit)), unit


@dataclass(frozen=True, eq=False)
class Predictive:
    """The posterior at m points. Variances are in units of `Kriging.scale`, with no nugget."""

    features: Matrix
    mean: Vector
    variance: Vector
    explained: Matrix  # (m, n): L^-1 k(X, x) for each point
    unknown_mean: Vector  # the standard deviation that estimating the constant mean adds

    def only(self, index: int) -> Predictive:
        return Predictive(*(array[[index]] for array in vars(self).values()))


class Kriging:
    """With K = L Lᵀ the covariance of the observations g, and P = K⁻¹ - K⁻¹1 1ᵀK⁻¹ / 1ᵀK⁻¹1.

    The constant `mean` is 1ᵀK⁻¹g / 1ᵀK⁻¹1, and the kernel is multiplied by the `scale` of greatest
    likelihood, gᵀP g / (runs - 1). Unless K could be `factored`, nothing else is defined.
    """

    def __init__(self, kernel: Kernel, training: TrainingSet) -> None:
        self.kernel, self.training, self.factored = kernel, training, False
        n, runs = len(training), training.count.sum()
        self.features = features = kernel.features(training.t)
        if n <= MOST_OPTIMISED:
            self.parts = [term.between(features, features) for term in kernel.terms[1:]]
            matrix = self.parts[0][0].copy()
            for value, _ in self.parts[1:]:
                matrix += value
        else:
            matrix = kernel.covariance(features, features)
        self.nugget = kernel.nugget(features)
        matrix.flat[:: n + 1] += JITTER * matrix.diagonal() + self.nugget / training.count
        # Past this range of variances, the quietest observations alone would fix the mean.
        if not matrix.diagonal().max() < 1e10 * matrix.diagonal().min():
            return
        self.factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
        if failed:
            return
        self.g, self.scatter, self.unit = training.warped(kernel.output_warping)
        ones, values = lapack.dtrtrs(self.factor, np.array([np.ones(n), self.g]).T, lower=1)[0].T
        self.mean_precision = ones @ ones
        self.mean = float(ones @ values / self.mean_precision)
        self.constant: Vector = ones / np.sqrt(self.mean_precision)
        self.residual: Vector = values - self.mean * ones
        squares = self.residual @ self.residual + self.scatter @ (1 / self.nugget)
        self.scale = float(squares / (runs - 1)) + 1e-200
        self.factored = True

    @cached_property
    def inverse_factor(self) -> Matrix:
        inverse: Matrix = lapack.dtrtri(self.factor, lower=1)[0]
        return inverse

    @cached_property
    def weights(self) -> Vector:
        """P g: the posterior mean is `mean` + k(x, X) . weights."""
        weights: Vector = lapack.dtrtrs(self.factor, self.residual, lower=1, trans=1)[0]
        return weights

    @cached_property
    def expansion(self) -> KernelExpansion:
        """The posterior mean, as a formula for y."""
        mean, weights = self.mean * self.unit, self.weights * self.unit
        return KernelExpansion(self.kernel, self.training.t, mean, weights)

    @cached_property
    def precision(self) -> Vector:
        """The diagonal of P: `scale` over the leave-one-out variance of each observation."""
        whole = np.einsum("ij,ij->j", self.inverse_factor, self.inverse_factor)
        return np.asarray(
            np.maximum(whole - (self.constant @ self.inverse_factor) ** 2, 1e-12 * whole)
        )

    def whiten(self, columns: Matrix, transposed: bool = False) -> Matrix:
        """L^-1 columns, or L^-T columns."""
        # Panels skip the zeros: at 1,000 runs a full product takes 1.6 times as long. BLAS's dtrmm
        # is as fast as this, but holds Python's lock throughout, so threads could not share it.
        inverse, product = self.inverse_factor, np.empty(columns.shape)
        for start in range(0, len(inverse), PANEL):
            own = slice(start, start + PANEL)
            if transposed:
                np.matmul(inverse[start:, own].T, columns[start:], out=product[own])
            else:
                np.matmul(inverse[own, : own.stop], columns[: own.stop], out=product[own])
        return product

    def at(self, t: Matrix) -> Predictive:
        """The posterior mean, and the diagonal of `covariance`, with the jitter as its floor."""
        features = self.kernel.features(t)
        cross = self.kernel.covariance(self.features, features)
        explained = self.whiten(cross).T
        unknown_mean = self.mean_precision**-0.5 - explained @ self.constant
        prior = self.kernel.variance(features)
        left = prior - np.einsum("ij,ij->i", explained, explained) + unknown_mean**2
        variance = np.maximum(left, 0) + JITTER * prior
        mean = self.mean + self.weights @ cross
        return Predictive(features, mean, variance, explained, unknown_mean)

    def covariance(self, left: Predictive, right: Predictive) -> Matrix:
        """The posterior covariance over `scale`: k(x, x') - k(x, X) K⁻¹ k(X, x') + u(x) u(x').

        u(x) = (1 - 1ᵀK⁻¹ k(X, x)) / √(1ᵀK⁻¹1) is what estimating the constant mean adds.
        """
        covariance = self.kernel.covariance(left.features, right.features)
        covariance -= left.explained @ right.explained.T
        covariance += np.outer(left.unknown_mean, right.unknown_mean)
        return covariance

    def run_variance(self, features: Matrix) -> Vector:
        """The nugget, kept clear of the rounding error in `covariance`."""
        return self.kernel.nugget(features) + 10 * JITTER * self.kernel.variance(features)

    def coefficients(self, values: Matrix) -> tuple[Vector, Matrix]:
        """`mean` and `weights`, had each column of `values` been observed."""
        whitened = lapack.dtrtrs(self.factor, values, lower=1)[0]
        along = self.constant @ whitened
        whitened -= np.outer(self.constant, along)
        weights = lapack.dtrtrs(self.factor, whitened, lower=1, trans=1)[0]
        return along / np.sqrt(self.mean_precision), weights

    def influence(self, at: Predictive) -> Matrix:
        """The weight (m, n) of each observation in each prediction."""
        whitened = at.explained.T + np.outer(self.constant, at.unknown_mean)
        return self.whiten(whitened, transposed=True).T

    def output(self, g: Vector) -> Vector:
        return np.clip(self.kernel.output_warping.inverse(g * self.unit), *self.training.bounds)

    def output_variance(self, mean: Vector, variance: Vector) -> Vector:
        """The variance of y, by a secant, since the warping may be flat here and steep nearby."""
        reach = 1.5 * np.sqrt(variance * self.scale)
        return ((self.output(mean + reach) - self.output(mean - reach)) / 3) ** 2 + 1e-32
