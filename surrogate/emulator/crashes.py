"""Where runs crash, with the doubt about its edge that the probability of a crash needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from surrogate.arrays import Mask, Matrix, Vector
from surrogate.contracts.posterior import Posterior
from surrogate.emulator.failures import FailureFeatures
from surrogate.inputs import Inputs
from surrogate.numerics.probit import probit_regression
from surrogate.validation.linear_posterior import LinearPosterior

_WAVES = 64  # random Fourier features, with which the edge can bend
_STEEPNESS = 10.0  # of the probit, by standard deviation of an input, before the runs adjust it
_RESCALINGS = 5
_CLEARLY = 2.0  # in log likelihood, by which chance must explain the crashes better than a region


@dataclass(frozen=True, eq=False)
class CrashMargin(LinearPosterior):
    """A function that is above 0 where runs crash."""

    def nugget(self, x: Matrix) -> Vector:
        """A run shows only the sign, which takes the share φ² / (Φ (1 - Φ)) of the variance."""
        variance = self.variance(x)
        score = np.clip(self.mean(x) / np.sqrt(variance), -8, 8)
        share = np.exp(-(score**2) - log_ndtr(score) - log_ndtr(-score)) / (2 * np.pi)
        return np.asarray(variance * (1 / share - 1))


def crash_margin(inputs: Inputs, points: Matrix, crashed: Mask) -> Posterior | None:
    """None if no run has crashed, or if crashes come by chance, wherever the runs are.

    It is a probit regression on the inputs, their squares and some waves. Each term's scale is
    learned by expectation-maximisation, so that inputs which play no part drop out.
    """
    if not crashed.any():
        return None
    features, scales = _features(inputs)
    table = features(points)
    for _ in range(_RESCALINGS):
        mean, factor, held_out = probit_regression(table, crashed, scales)
        squares = mean**2 + np.sum(factor**2, axis=1)
        squares[-_WAVES:] = squares[-_WAVES:].mean()
        scales = np.sqrt(squares)
    alike = np.where(crashed, crashed.sum(), np.sum(~crashed))
    by_chance = np.log((alike - 0.5) / len(crashed)).sum()
    if crashed.sum() > 1 and by_chance > held_out.sum() + _CLEARLY:
        return None
    return CrashMargin(features, mean, factor)


def _features(inputs: Inputs) -> tuple[Callable[[Matrix], Matrix], Vector]:
    """With the first guess of each one's scale."""
    standardised, rng = FailureFeatures.of(inputs), np.random.default_rng(0)
    d = len(standardised.columns)
    frequencies = rng.standard_normal((d, _WAVES)) * rng.uniform(0.3, 1.2, _WAVES) / np.sqrt(d)
    phases = rng.uniform(0, 2 * np.pi, _WAVES)

    def features(x: Matrix) -> Matrix:
        z = standardised(x)
        return np.column_stack([np.ones(len(z)), z, z**2, np.cos(z @ frequencies + phases)])

    scales = [3, d**-0.5, 0.1 * d**-0.5, 0.5 * _WAVES**-0.5]
    return features, _STEEPNESS * np.repeat(scales, [1, d, d, _WAVES])
