"""The posterior under the emulator, and how far it may be from the simulator's own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from surrogate.arrays import Array, Mask, Matrix, Vector
from surrogate.contracts.model import Excluded
from surrogate.goals.calibration.emulation import Emulation
from surrogate.goals.calibration.likelihood import CHANCES, DOUBTS, DataLikelihood
from surrogate.goals.calibration.observed import Observed, in_experiments
from surrogate.goals.calibration.peaks import peaks
from surrogate.goals.calibration.unknowns import Unknowns
from surrogate.numerics.normal_draws import normal_draws
from surrogate.numerics.tempering import Particles

PARTICLES = 1000  # which keep a mode that has a hundredth of the posterior
ROUNDS = 4  # of draws from each
_COMPARED = 300  # draws that are weighted anew under each simulator that the emulator allows
_SIMULATORS = 16
_FAILING = 1e9  # off the log likelihood where runs fail: finite, should that be everywhere


@dataclass(frozen=True, eq=False)
class Inference:
    """`draws` are of the posterior, in the sampler's variables."""

    emulation: Emulation
    unknowns: Unknowns
    failures: Excluded | None
    particles: Particles
    draws: Matrix

    @classmethod
    def of(cls, emulation: Emulation, failures: Excluded | None) -> Inference:
        rng = np.random.default_rng(len(emulation.rows))
        likelihood = emulation.likelihood
        observed, noise = likelihood.observed, likelihood.noise
        unknowns = Unknowns(likelihood.process.features.inputs, observed.fixed, noise.unknowns)

        def log_likelihood(variables: Matrix) -> Vector:
            x = unknowns.points(variables)
            logs = likelihood(x, noise.levels(variables[:, unknowns.count :]))
            return np.asarray(logs - _FAILING * _failing(failures, observed, x))

        guess = peaks(likelihood, unknowns, emulation.points)
        particles = Particles(log_likelihood, unknowns.bounded, guess, PARTICLES, rng)
        draws = rng.permutation(particles.draws(ROUNDS))
        return cls(emulation, unknowns, failures, particles, draws)

    def extended(self, count: int) -> Inference:
        """With about `count` draws, if that is more."""
        if (rounds := round(count / PARTICLES) - ROUNDS) <= 0:
            return self
        draws = np.vstack([self.draws, self.particles.draws(rounds, burn_in=0)])
        return replace(self, draws=np.random.default_rng(0).permutation(draws))

    def widened(self, factor: float) -> Inference:
        """With the likelihood to the power 1 / factor²."""
        draws = self.particles.warmer_draws(factor**-2, ROUNDS)
        return replace(self, draws=np.random.default_rng(0).permutation(draws))

    @property
    def likelihood(self) -> DataLikelihood:
        return self.emulation.likelihood

    def failing(self, x: Matrix) -> Mask:
        return _failing(self.failures, self.likelihood.observed, x)

    @cached_property
    def x(self) -> Matrix:
        return self.unknowns.points(self.draws)

    @cached_property
    def levels(self) -> Matrix:
        return self.likelihood.noise.levels(self.draws[:, self.unknowns.count :])

    @cached_property
    def distances(self) -> Vector:
        """From the draws to the posteriors of simulators that are drawn from the emulator.

        Each is the largest Kolmogorov distance along the inputs and their principal axes.
        """
        likelihood, rng = self.likelihood, np.random.default_rng(0)
        x, levels = self.x[:_COMPARED], self.levels[:, :_COMPARED]
        residuals, doubt = likelihood.residuals(x)
        ranks = [len(each.target) for each in likelihood.projections]
        # A solver's jitter is new at each point, so it blurs the likelihood and does not move it.
        rough = np.minimum(doubt, likelihood.process.roughness)
        errors = self._errors(x, doubt - rough, sum(ranks), rng)
        parts = zip(
            likelihood.projections,
            residuals,
            np.split(errors, np.cumsum(ranks)[:-1], 2),
            strict=True,
        )
        drawn = [mean + error * np.sqrt(each.variances) for each, mean, error in parts]
        logs = likelihood.total(drawn, rough, levels) - likelihood(x, levels)
        own = self.draws[:_COMPARED, : self.unknowns.count]
        own = (own - own.mean(axis=0)) / (own.std(axis=0) + 1e-300)
        order = np.argsort(np.hstack([own, np.linalg.svd(own, full_matrices=False)[0]]), axis=0)
        gaps = np.cumsum(softmax(logs, axis=1)[:, order] - 1 / len(x), axis=1)
        return np.asarray(np.abs(gaps).max(axis=(1, 2)))

    def _errors(self, x: Matrix, doubt: Vector, count: int, rng: Generator) -> Array:
        """(simulators, n, count) draws of the emulator's error, which is alike at near points."""
        process, settings = self.likelihood.process, self.likelihood.observed.settings
        some = settings[:: 1 + len(settings) // 4, None]
        covariance = np.mean([process.covariance(in_experiments(x, each)) for each in some], axis=0)
        paths = normal_draws(covariance, 2 * _SIMULATORS * count, rng)[:, : _SIMULATORS * count]
        paths *= np.sqrt(doubt / np.maximum(np.mean(paths**2, axis=1), 1e-300))[:, None]
        factors = DOUBTS[np.searchsorted(np.cumsum(CHANCES), np.arange(_SIMULATORS) / _SIMULATORS)]
        paths = paths.reshape(len(x), _SIMULATORS, count) * np.sqrt(factors)[:, None]
        return np.asarray(paths.swapaxes(0, 1))


def _failing(failures: Excluded | None, observed: Observed, x: Matrix) -> Mask:
    """Where runs fail in every experiment."""
    if failures is None:
        return np.zeros(len(x), dtype=bool)
    each = failures.contains(observed.in_experiments(x))
    return np.asarray(each.reshape(len(x), len(observed.settings)).all(axis=1))
