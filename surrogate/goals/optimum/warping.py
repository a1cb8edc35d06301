"""The logarithm of an output's distance from a limit that is learned.

In it, and in the logarithms of the inputs, a constraint such as 1 - a³b / c is a plane.
"""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Array, Matrix

_GAP_SD, _TAILS = 1.5, 4.0  # of Student's t, the prior of the log gap
_PRICE = 0.5  # nats that a warping must gain, for having been chosen among several
_TRIED = np.arange(-9.0, 2.0)
_LARGEST_EXPONENT = 30.0


@dataclass(frozen=True)
class ShiftedLog:
    """g = s log(s (y - edge) + gap), for y from 0 to 1: s is the `side`, 1 if the limit is below.

    The prior centres on the `natural` log gap, which puts the limit at an output of 0 if it can.
    """

    side: int
    natural: float
    log_gap: float

    @classmethod
    def options(cls, y: Matrix, zero: float) -> list[ShiftedLog]:
        """`zero` is the y of an output of 0. A tie at an edge could be stretched without end."""
        found = []
        for side, gap in ((1, -zero), (-1, zero - 1)):
            natural = float(np.log(gap)) if 0 < gap < 1 else 0.0
            first = cls(side, natural, natural)
            if np.count_nonzero(first._inside(y) == 0) == 1:
                found += [first, *(replace(first, log_gap=tried) for tried in _TRIED)]
        return found

    def __call__(self, y: Matrix) -> Matrix:
        return np.asarray(self.side * np.log(self._inside(y) + np.exp(self.log_gap)))

    def inverse(self, g: Array) -> Array:
        inside = np.exp(np.minimum(self.side * g, _LARGEST_EXPONENT)) - np.exp(self.log_gap)
        return np.asarray(inside if self.side > 0 else 1 - inside)

    def by_log_gap(self, y: Matrix) -> Matrix:
        return np.asarray(self.side / (1 + self._inside(y) * np.exp(-self.log_gap)))

    def price(self, y: Matrix) -> tuple[float, float]:
        """Minus the log of its Jacobian and its prior, and the derivative of that by the log gap.

        The likelihood has one degree of freedom less than there are runs, and so has the Jacobian.
        """
        away, share = (self.log_gap - self.natural) / _GAP_SD, self.side * (1 - 1 / len(y))
        prior = (_TAILS + 1) / 2 * np.log1p(away**2 / _TAILS) + _PRICE
        slope = (_TAILS + 1) * away / (_TAILS + away**2) / _GAP_SD
        return share * self(y).sum() + prior, share * self.by_log_gap(y).sum() + slope

    def _inside(self, y: Matrix) -> Matrix:
        return y if self.side > 0 else 1 - y
