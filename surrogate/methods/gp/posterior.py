"""The joint posterior of the warped output: the posterior covariance, and sample paths."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import chdtri, fdtri

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.posterior import Posterior, SamplePaths
from surrogate.methods.gp.kernel import CACHED, Term
from surrogate.methods.gp.kriging import JITTER, Kriging
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.groups import shared_rows

FOURIER_FEATURES = 512  # for all the terms; the paths' standard deviation is then right to a sixth


@dataclass(frozen=True, eq=False)
class LatentPosterior(Posterior):
    """`kriging` at points in the user's units, before the output warping is undone.

    The warping rises, so to first order the output has these same correlations.
    """

    kriging: Kriging
    encoding: Callable[[Matrix], Matrix]
    fourier_features: int = FOURIER_FEATURES

    def mean(self, x: Matrix) -> Vector:
        return self.kriging.expansion.latent(self._features(x)) / self.kriging.unit

    def variance(self, x: Matrix) -> Vector:
        variance = self._in_blocks(lambda x: self.kriging.at(self.encoding(x)).variance, x)
        return self.kriging.scale * variance

    def covariance(self, x: Matrix, other: Matrix) -> Matrix:
        left = self.kriging.at(self.encoding(x))
        right = left if other is x else self.kriging.at(self.encoding(other))
        covariance = self.kriging.covariance(left, right)
        rows, columns = shared_rows(x, other)
        covariance[rows, columns] = left.variance[rows]  # which rounding cannot take below 0
        return self.kriging.scale * covariance

    def nugget(self, x: Matrix) -> Vector:
        return self.kriging.scale * self.kriging.run_variance(self._features(x))

    def sample_paths(self, draws: int, rng: Generator) -> SamplePaths:
        """By Matheron's rule: a prior path f, plus the kriging of the observations less f + ε.

        ε is drawn from the nugget (Wilson, Borovitskiy, Terenin, Mostowsky and Deisenroth, 2020).
        """
        kriging, prior = self.kriging, _prior_paths(self.kriging, self.fourier_features, draws, rng)
        kernel, known, sd = kriging.kernel, kriging.features, np.sqrt(kriging.scale)
        nugget = kriging.nugget / kriging.training.count + JITTER * kernel.variance(known)
        noise = np.sqrt(nugget)[:, None] * rng.standard_normal((len(known), draws))
        constant, weights = kriging.coefficients(kriging.g[:, None] - sd * (prior(known) + noise))
        # The jitter is a floor to the variance, which no run lowers: a term too fine to resolve.
        every = np.arange(known.shape[1])
        fine = Term("gaussian", np.log(JITTER) / 2, every, np.full(len(every), 3.0))
        jitter = _fourier_paths(fine, 32, JITTER, draws, rng)

        def paths(x: Matrix) -> Matrix:
            f = self._features(x)
            drawn = prior(f) + np.sqrt(kernel.variance(f))[:, None] * jitter(f)
            return np.asarray(sd * drawn + constant + kernel.covariance(f, known) @ weights)

        return lambda x: self._in_blocks(paths, x)

    def _features(self, x: Matrix) -> Matrix:
        return self.kriging.kernel.features(self.encoding(x))

    def _in_blocks(self, function: Callable[[Matrix], Matrix], x: Matrix) -> Matrix:
        return in_blocks(function, x, 256 + CACHED // len(self.kriging.training), threaded=True)


def _prior_paths(
    kriging: Kriging, count: int, draws: int, rng: Generator
) -> Callable[[Matrix], Matrix]:
    """Draws from the kernel, as a function of its features."""
    _, linear, *terms = kriging.kernel.terms
    slopes = np.exp(linear.log_amplitude) * rng.standard_normal((len(linear.columns), draws))
    each = count / sum(len(term.columns) + 1 for term in terms)
    negligible = float(np.median(1 / kriging.precision)) / 100
    parts = [
        _fourier_paths(term, 1 + int(each * (len(term.columns) + 1)), negligible, draws, rng)
        for term in terms
    ]
    return lambda f: sum((part(f) for part in parts), linear.scaled(f) @ slopes)


def _fourier_paths(
    term: Term, count: int, negligible: float, draws: int, rng: Generator
) -> Callable[[Matrix], Matrix]:
    """Draws from one term, as sums of `count` random Fourier features cos(ω . f + phase).

    |ω|² is χ²(d) for a Gaussian kernel, and d F(d, 2ν) for a Matérn. What the runs leave unknown
    lies so far into that tail that plain draws would miss it. So each feature stands for one
    stratum of |ω|, and their probabilities fall geometrically until the variance is `negligible`.
    """
    d = len(term.columns)
    if not d:
        amplitudes = rng.standard_normal(draws)
        return lambda f: np.outer(term.amplitude(f), amplitudes)
    least = min(negligible * np.exp(-2 * term.log_amplitude), 0.1)
    beyond = np.append(np.geomspace(1, least, count), 0)
    mass = -np.diff(beyond)
    tail = beyond[:-1] - mass * rng.random(count)
    twice_nu = {"matern52": 5, "matern32": 3}.get(term.shape)
    squared = d / fdtri(twice_nu, d, tail) if twice_nu else chdtri(d, tail)
    frequencies = rng.standard_normal((d, count))
    frequencies *= np.sqrt(squared) / np.linalg.norm(frequencies, axis=0)
    phases = rng.uniform(0, 2 * np.pi, count)
    weights = np.sqrt(2 * mass)[:, None] * rng.standard_normal((count, draws))
    return lambda f: (
        term.amplitude(f)[:, None] * (np.cos(term.scaled(f) @ frequencies + phases) @ weights)
    )
