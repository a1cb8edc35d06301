"""From a posterior's variance to its true error, by way of held-out residuals."""

from dataclasses import dataclass

import numpy as np

from surrogate.arrays import Vector
from surrogate.numerics.process.posterior import Posterior, Projection
from surrogate.numerics.process.tuning import Fit
from surrogate.saved import Saved


@dataclass(frozen=True, eq=False)
class Calibration(Saved):
    """How far the errors near each observation exceed what the posterior expects.

    `noise_share` is the part of the white term that is the simulator's noise, and so no error.
    """

    surprise: Vector
    noise_share: float

    @classmethod
    def of(cls, fit: Fit, residual: Vector, shares: Vector, noise_share: float) -> "Calibration":
        """From held-out residuals of y, and the share of the inputs that each one stands for."""
        noise = noise_share * fit.white / fit.sample.count
        seen = residual**2 * np.maximum(1 - noise * fit.honest_precision, 1e-6)
        variance = np.maximum(1 / fit.precision - noise, 1e-6 / fit.precision)
        expected = fit.output_variance(fit.held_out, variance)
        overall = shares @ seen / (shares @ expected)
        local = np.minimum(seen / expected, 100)
        return cls(0.8 * local + 0.2 * overall, noise_share)

    def squared_error(self, posterior: Posterior, at: Projection) -> Vector:
        """The expected squared error of y at some points."""
        unresolved = (1 - self.noise_share) * posterior.kernel.white(at.features)
        influence = posterior.influence(at) ** 2
        nearby: Vector = influence @ self.surprise / influence.sum(axis=1)
        return nearby * posterior.output_variance(at.mean, at.variance + unresolved)
