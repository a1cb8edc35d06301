"""What each run counts for in a polynomial fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.models.base import Observations, Scheduler
from surrogate.numerics.basis import Basis
from surrogate.numerics.groups import nearest_rows
from surrogate.numerics.least_squares import LeastSquares

REFERENCE = 4096  # points that stand for the inputs' distribution


@dataclass(frozen=True, eq=False)
class Sample:
    """Observations, ready for fitting."""

    data: Observations
    offset: float
    y: Vector  # less the offset, which would otherwise cost digits
    share: Vector  # of the inputs' distribution that each point stands for; they sum to 1
    weight: Vector  # in the sum of squares
    reference: Matrix | None  # points to average over, unless orthonormality does it exactly
    unseen: float  # the probability of a point about which the runs say nothing

    @classmethod
    def of(cls, data: Observations) -> "Sample":
        share = _shares(data)
        offset = float(np.median(data.y))
        return cls(
            data, offset, data.y - offset, share, share, reference_points(data), _unseen(data)
        )

    def weighted_for(self, misfit: float, noise: float) -> "Sample":
        """With more weight on points that were run more often, as far as noise is the trouble."""
        weight = self.share / (misfit + noise**2 / self.data.count)
        return replace(self, weight=weight / weight.sum())

    def problem(self, basis: Basis, scheduler: Scheduler) -> LeastSquares:
        return LeastSquares(basis, self.data.x, self.y, self.weight, self.reference, scheduler)

    @cached_property
    def variance(self) -> float:
        return float(self.share @ (self.y - self.share @ self.y) ** 2)

    @property
    def rounding(self) -> float:
        """The mean square below which no error is claimed, or told apart from another."""
        return (3e-14) ** 2 * self.variance + (2e-16 * self.offset) ** 2


def reference_points(data: Observations) -> Matrix | None:
    """None where the basis is orthonormal for the distribution that the error is stated under."""
    if data.inputs.correlation is None and data.failures is None:
        return None
    return data.reference(REFERENCE)


def _shares(data: Observations) -> Vector:
    """The design's weights, or for points that were placed, the probability nearest to each."""
    weight, placed = data.weight.astype(float), data.weight <= 0
    if placed.any():
        scaling = data.inputs.scaling
        nearest = nearest_rows(scaling(data.reference(REFERENCE)), scaling(data.x), 2**18)
        cells = np.bincount(nearest, minlength=len(weight)) * len(weight) / len(nearest)
        # The cells are counted roughly, and no run should count for nothing. Among many inputs
        # the points near the centre are nearest to everything, so there the count says little.
        floor = 0.1 + len(weight) / REFERENCE + (data.inputs.dimension / 12) ** 2
        weight = np.where(placed, (cells + floor) / (1 + floor), weight)
    return np.asarray(weight / weight.sum())


def _unseen(data: Observations) -> float:
    """The chance of a label that was never run, or of a change in an input that never changed."""
    marginals = data.inputs.marginals
    columns = [
        column
        for column in np.flatnonzero(data.inputs.categorical | (np.ptp(data.x, axis=0) == 0))
        if len(set(data.x[:, column])) < max(2, len(marginals[column].labels or ()))
    ]
    if not columns:
        return 0.0
    reference = data.reference(REFERENCE)
    known = [np.isin(reference[:, column], data.x[:, column]) for column in columns]
    return 1 - float(np.all(known, axis=0).mean())
