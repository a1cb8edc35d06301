"""A learned transformation of the output (Snelson, Rasmussen and Ghahramani, 2003)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate import numerics
from surrogate.arrays import Matrix, Vector
from surrogate.saved import Saved


@dataclass(frozen=True, eq=False)
class OutputWarping(Saved, tag="Link"):
    """g(y) = (r^power - 1) / power, with r = odds(y) / odds(1/2), for y scaled to [0, 1].

    odds(y) = (y + below) / (1 + above - y). As the gaps `below` and `above` grow or shrink, this
    passes through the identity, a logarithm, a power and the logit. Its inverse stays between
    -below and 1 + above, so no prediction overflows. `parameters` holds log(below), log(above)
    and the square root of the power, or nothing for the identity.
    """

    parameters: Vector

    @classmethod
    def identity(cls) -> OutputWarping:
        return cls(np.empty(0))

    @classmethod
    def logarithm(cls, low: float, high: float) -> OutputWarping:
        """Near log |y| for an output from `low` to `high`; a mild logit if it changes sign."""
        gaps = [low, np.inf] if low > 0 else [np.inf, -high] if high < 0 else [high - low] * 2
        return cls(np.append(np.clip(np.log(np.divide(gaps, high - low)), -8, 4), 0.1))

    @property
    def is_identity(self) -> bool:
        return not len(self.parameters)

    @cached_property
    def constants(self) -> tuple[float, float, float]:
        """below, above and power."""
        below, above = np.exp(self.parameters[:2]).tolist()
        return below, above, float(self.parameters[2] ** 2 + 1e-9)

    def __call__(self, y: Vector) -> tuple[Vector, Vector]:
        """g(y) and log g'(y)."""
        if self.is_identity:
            return y, np.zeros(len(y))
        below, above, power = self.constants
        rise, rest = y + below, 1 - y + above
        exponent = power * np.log(rise / rest * (0.5 + above) / (0.5 + below))
        return np.expm1(exponent) / power, exponent + np.log(1 / rise + 1 / rest)

    def inverse(self, g: Vector) -> Vector:
        return g if self.is_identity else numerics.loops.unwarped(g, *self.constants)

    def inverse_slope(self, g: Vector) -> Vector:
        """dy/dg."""
        if self.is_identity:
            return np.ones_like(g)
        below, above, power = self.constants
        y, base = self.inverse(g), 1 + power * g
        slope: Vector = (y + below) * (1 + above - y) / (1 + below + above)
        return slope / np.where(base > 0, base, np.inf)

    def reaches(self, y: Vector, reach: Vector) -> Matrix:
        """(2, n) below and above y, of an interval that is even in g, and `reach` to first order.

        Each stays within a factor of 2 of `reach`, since the warping's limits are only estimates.
        """
        if self.is_identity:
            return np.array([reach, reach])
        below, above, _ = self.constants
        y = np.clip(y, -0.99 * below, 1 + 0.99 * above)
        g, log_slope = self(y)
        step = reach * np.exp(log_slope)
        found = [y - self.inverse(g - step), self.inverse(g + step) - y]
        return np.asarray(np.clip(found, reach / 2, 2 * reach))

    def rescaled(self, old: Vector, new: Vector) -> OutputWarping:
        """The same limits, where they still hold, once the output's range goes from old to new."""
        if self.is_identity:
            return self
        gaps = np.exp(self.parameters[:2]) * (old[1] - old[0])
        left = gaps + (new - old) * [1, -1]
        gaps = np.where(left > 0, left, gaps) / (new[1] - new[0])
        return OutputWarping(np.append(np.log(gaps), self.parameters[2]))
