"""The hyperparameters of the kernel, and their prior."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from surrogate.arrays import Array, Matrix, Vector
from surrogate.saved import Saved

PROJECTIONS = 2
JITTER = 1e-10  # of the prior variance: it keeps rounding far below the stated error
PIECES = 4  # planes, of which one feature is the largest


@dataclass(frozen=True, eq=False)
class Hyperparameters(Saved):
    """Draws, along the first axis of each array, for d inputs and their 2d + 3 features f.

    The warped output has the covariance Σ trend² f f' + exp(-Σ ((f - f') / length)² / 2), plus
    nugget² between a run and itself, all times one scale. `features.py` defines f.
    """

    log_gaps: Matrix  # (2) `below` and `above` of the output warping
    input_warping: Matrix  # (d)
    log_relevance: Matrix  # (d)
    directions: Array  # (PROJECTIONS + PIECES, d)
    offsets: Matrix  # (PROJECTIONS + PIECES)
    log_steepness: Matrix  # (PROJECTIONS + 1)
    log_trend: Matrix  # (2d + 3)
    log_inverse_lengths: Matrix  # (d + 3), for all the features but the squares
    log_nugget: Vector

    def __len__(self) -> int:
        return len(self.log_nugget)

    def nugget(self) -> Vector:
        """As a variance, with the JITTER."""
        prior_variance = 1 + np.exp(2 * self.log_trend).sum(axis=1)
        return np.asarray(np.exp(2 * self.log_nugget) + JITTER * prior_variance)

    def flat(self) -> Matrix:
        return np.hstack([array.reshape(len(self), -1) for array in vars(self).values()])


def shapes(d: int) -> list[tuple[int, ...]]:
    """Of one draw of each field of `Hyperparameters`."""
    units, learned = PROJECTIONS + PIECES, PROJECTIONS + 1
    return [
        (2,),
        (d,),
        (d,),
        (units, d),
        (units,),
        (learned,),
        (2 * d + learned,),
        (d + learned,),
        (),
    ]


@dataclass(frozen=True, eq=False)
class Prior:
    """Hyperparameters as mean + sd * (e + tails * e³) + shared @ s, for standard normal e and s.

    Sampling e and s, which are independent, spares the chains the funnels of a hierarchical prior.
    """

    d: int
    mean: Vector
    sd: Vector
    tails: Vector
    shared: Matrix

    @classmethod
    def of(cls, straight: Vector) -> Prior:
        """`straight` is the input warping that undoes a logarithm which is on trial.

        The figures are fitted to the tuning problems of benchmarks/real_simulators, by moving each
        towards the mean and spread of its posteriors there (empirical Bayes).
        """
        d = len(straight)
        # Heavy tails let a direction lean on a few inputs; 0.36 gives it a variance of 1.
        blocks: list[tuple[Any, ...]] = [
            # count, mean, sd, tails, and the sd shared with: trend, squares, lengths, size
            (2, 0.0, 2.2, 0, 0, 0, 0, 0),  # log gaps
            (d, straight / 2, 0.2, 0, 0, 0, 0, 0),  # input warping
            (d, 0.0, 1.0, 0, 0, 0, 0, 0),  # log relevance
            ((PROJECTIONS + PIECES) * d, 0.0, 0.36, 0.5, 0, 0, 0, 0),  # directions
            (PROJECTIONS + PIECES, 0.0, 1.0, 0, 0, 0, 0, 0),  # offsets
            (PROJECTIONS, 0.2, 1.1, 0, 0, 0, 0, 0),  # log steepness of the projections
            (1, 1.7, 0.8, 0, 0, 0, 0, 0),  # ... of the maximum
            (d, -2.3, 0.7, 0, 0, 0.7, 0, 1),  # log trend in the squares
            (d, -0.2, 0.4, 0, 0.7, 0, 0, 1),  # ... in the inputs
            (PROJECTIONS, -1.8, 1.0, 0, 0, 0, 0, 1),  # ... in the projections
            (1, -0.3, 1.0, 0, 0, 0, 0, 1),  # ... in the maximum
            (d, -0.9, 0.8, 0, 0, 0, 0.7, 0),  # log inverse lengths in the inputs
            (PROJECTIONS, -1.2, 1.0, 0, 0, 0, 0, 0),  # ... in the projections
            (1, -0.9, 1.0, 0, 0, 0, 0, 0),  # ... in the maximum
            (1, -4.8, 1.2, 0, 0, 0, 0, 1),  # log nugget
        ]
        mean, sd, tails, *shared = np.hstack(
            [[np.broadcast_to(value, count) for value in values] for count, *values in blocks]
        )
        return cls(d, mean, sd, tails, np.array(shared))

    @property
    def size(self) -> int:
        """The number of standard normal variables."""
        return sum(self.shared.shape)

    def hyperparameters(self, normal: Matrix) -> Hyperparameters:
        own, shared = normal[:, : len(self.sd)], normal[:, len(self.sd) :]
        flat = self.mean + self.sd * own * (1 + self.tails * own * own) + shared @ self.shared
        return Hyperparameters(
            *(flat[:, at].reshape(len(flat), *shape) for at, shape in self._places)
        )

    def pulled_back(self, normal: Matrix, gradient: Hyperparameters) -> Matrix:
        """The gradient by the standard normal variables, from that by the hyperparameters."""
        own, flat = normal[:, : len(self.sd)], gradient.flat()
        return np.hstack([flat * self.sd * (1 + 3 * self.tails * own * own), flat @ self.shared.T])

    @cached_property
    def _places(self) -> list[tuple[slice, tuple[int, ...]]]:
        ends = np.cumsum([prod(shape) for shape in shapes(self.d)]).tolist()
        return [(slice(end - prod(s), end), s) for end, s in zip(ends, shapes(self.d), strict=True)]
