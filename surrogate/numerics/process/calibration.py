"""From a posterior's variance to its true error, by way of held-out residuals."""

from dataclasses import dataclass

import numpy as np

from surrogate.arrays import Vector
from surrogate.numerics.process.posterior import Posterior, Projection
from surrogate.numerics.process.tuning import Fit
from surrogate.saved import Saved

NARROWEST_RAMP = 0.03  # length scales; the kernel cannot cross a fifth of the range in less


@dataclass(frozen=True, eq=False)
class Calibration(Saved):
    """For each observation, the squared error `seen` when it is held out, and that `expected`.

    `noise_share` is the part of the white term that is the simulator's noise, and so no error.
    """

    seen: Vector
    expected: Vector
    noise_share: float

    @classmethod
    def of(cls, fit: Fit, residual: Vector, noise_share: float) -> "Calibration":
        """From the held-out residuals of y."""
        noise = noise_share * fit.white / fit.sample.count
        real = np.maximum(1 - noise * fit.honest_precision, 1e-6)
        # The mean square of the part of a residual that is not noise, given the whole of it.
        seen = (real * residual) ** 2 + fit.output_variance(fit.held_out, real * noise)
        variance = np.maximum(1 / fit.precision - noise, 1e-6 / fit.precision)
        return cls(seen, fit.output_variance(fit.held_out, variance), noise_share)

    def scaled(self, factor: float) -> "Calibration":
        return Calibration(self.seen * factor, self.expected, self.noise_share)

    def squared_error(self, posterior: Posterior, at: Projection) -> Vector:
        return self.smooth_error(posterior, at) + jump_doubt(posterior, at)

    def smooth_error(self, posterior: Posterior, at: Projection) -> Vector:
        """The variance of y, scaled by seen over expected at the observations that it draws on."""
        unresolved = (1 - self.noise_share) * posterior.kernel.white(at.features)
        influence = posterior.influence(at) ** 2
        variance = posterior.output_variance(at.mean, at.variance + unresolved)
        # On a plateau next to nothing is expected, and a ratio to that would have no limit.
        expected = np.maximum(influence @ self.expected, variance / 2)
        return np.asarray(variance * (influence @ self.seen) / expected)


def jump_doubt(posterior: Posterior, at: Projection) -> Vector:
    """The squared error at points that lie in an unobserved gap across a steep fold.

    If much of the output's range is crossed in such a gap, and little beside it, the model's ramp
    there may be a jump anywhere in it, and no held-out residual would show that.
    """
    kernel, doubt = posterior.kernel, np.zeros(len(at.mean))
    steep = np.linalg.norm(kernel.folds[:, :-1], axis=1) > 3
    for column in len(kernel.bends) + np.flatnonzero(steep):
        seen = np.sort(posterior.features[:, column])
        place = np.searchsorted(seen, at.features[:, column])
        gap = seen.take(place, mode="clip") - seen.take(place - 1, mode="clip")
        rate = max(term.rates[term.columns == column].sum() for term in kernel.terms)
        rows = (place >= 4) & (place + 3 < len(seen)) & (gap * max(1, rate) > NARROWEST_RAMP)
        moved, here, sides = at.features[rows], posterior.output(at.mean[rows]), []
        for step in (-4, -1, 0, 3):
            moved[:, column] = seen[place[rows] + step]
            g = posterior.expansion.linked(moved) / posterior.unit
            sides.append(posterior.output(g) - here)
        far_below, below, above, far_above = sides
        beside = np.abs(below - far_below) + np.abs(far_above - above)
        doubt[rows] += (np.abs(above - below) > 0.2 + beside) * np.abs(below * above)
    return doubt


def optimism(fit: Fit) -> float:
    """The factor by which held-out residuals understate the error.

    Holding out refits the kernel's parameters only to first order, and not its structure, which
    matters more the larger the share of the observations that the kernel uses up. The constant
    is measured, on the core and tuning problems of benchmarks/problems.py.
    """
    return float(2.3 ** np.mean(1 - fit.honest_precision / fit.precision))


def evened(squared_error: Vector, mean: float) -> Vector:
    """Part of the error spread evenly, except right at the runs, since its place is uncertain."""
    return 0.65 * squared_error + 0.35 * mean * squared_error / (squared_error + mean / 500)
