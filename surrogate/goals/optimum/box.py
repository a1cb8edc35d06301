"""The designs that may be chosen, and coordinates from 0 to 1 for them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.inputs import Inputs

TAIL = 0.005  # of a distribution with no bound, which is left out on each such side
_LABEL = 0.35  # in each label's feature, so that two labels are half a range apart
_WORTH_A_LOGARITHM = 1.1  # the least ratio of a range's ends at which it is not nearly straight


@dataclass(frozen=True, eq=False)
class DesignBox:
    """Points have a column for every input. Those that are not `chosen` stay uncertain."""

    inputs: Inputs
    chosen: Mask

    @cached_property
    def limits(self) -> Matrix:
        """(2, d) in the user's units."""
        inputs = self.inputs
        bounded = inputs.range == inputs.bounds
        return np.where(bounded, inputs.bounds, inputs.quantiles_at([TAIL, 1 - TAIL]))

    @cached_property
    def numeric(self) -> Mask:
        """The chosen columns whose values have an order."""
        return self.chosen & ~self.inputs.categorical

    @cached_property
    def dimension(self) -> int:
        return int(self.chosen.sum())

    @cached_property
    def middle(self) -> Vector:
        """Half way along each chosen input, and at the median of the others."""
        halfway = self.points(np.full((1, len(self.chosen)), 0.5))
        return np.asarray(
            self.snapped(np.where(self.chosen, halfway, self.inputs.quantiles_at([0.5])))[0]
        )

    def unit(self, x: Matrix) -> Matrix:
        low, width = self._scaled
        return np.asarray((self.inputs.scaling(x) - low) / width)

    def points(self, unit: Matrix) -> Matrix:
        low, width = self._scaled
        return self.inputs.scaling.inverse(low + width * unit)

    def snapped(self, x: Matrix) -> Matrix:
        """Within the limits, on them if only rounding is in the way, and on the discrete values."""
        unit, (low, high) = self.unit(x), self.limits
        inside = np.where(unit < 1e-9, low, np.where(unit > 1 - 1e-9, high, x))
        return self.inputs.nearest_valid(np.where(self.chosen, inside, x))

    def holds(self, x: Matrix) -> Mask:
        """Runs that were made elsewhere may lie beyond the bounds."""
        low, high = self.inputs.bounds
        return np.asarray(((x >= low) & (x <= high))[:, self.chosen].all(axis=1))

    def designs(self, x: Matrix) -> Matrix:
        """With the uncertain inputs at their medians."""
        return np.where(self.chosen, x, self.middle)

    def around(self, centre: Vector, radius: float) -> Matrix:
        """The corners (2, d) of a box in unit coordinates. It always reaches the next level."""
        unit = self.unit(centre[None])[0]
        reach = np.maximum(radius, self._widest_step) * self.chosen
        corners: Matrix = np.clip([unit - reach, unit + reach], 0, 1)
        return np.where(self.chosen, corners, unit)

    def spread(self, corners: Matrix, count: int, rng: Generator) -> Matrix:
        """Random designs within `corners`."""
        x = self.points(rng.uniform(corners[0], corners[1], (count, len(self.chosen))))
        for column in np.flatnonzero(self.chosen & self.inputs.categorical):
            x[:, column] = rng.choice(self.levels(column), count)
        return self.designs(self.snapped(x))

    def near(self, centres: Matrix, radius: float, rng: Generator) -> Matrix:
        """A design near each of `centres`: some of its inputs change, at any of many scales."""
        count, d = centres.shape
        moved = rng.random((count, d)) < rng.uniform(1 / self.dimension, 1, (count, 1))
        size = np.maximum(radius * 10 ** rng.uniform(-1.5, 0, (count, 1)), 0.7 * self._widest_step)
        step = size * rng.uniform(-1, 1, (count, d))
        x = self.snapped(self.points(self.unit(centres) + step))
        x = np.where(self.inputs.categorical, self.spread(self.whole, count, rng), x)
        return np.where(moved & self.chosen, x, centres)

    @cached_property
    def whole(self) -> Matrix:
        return self.around(self.middle, 1.0)

    def levels(self, column: int | np.integer) -> Vector:
        return np.asarray(self.inputs.marginals[column].levels)

    def features(self, x: Matrix, logarithms: bool = False) -> Matrix:
        """What models see: the unit coordinates, with a column for each label."""
        unit = self.unit(x)
        if logarithms:
            low, high = self.limits[:, self.positive]
            unit[:, self.positive] = np.log(np.maximum(x[:, self.positive] / low, 1e-3))
            unit[:, self.positive] /= np.log(high / low)
        columns, labels = self._by_label
        if len(columns) == x.shape[1]:
            return unit
        return np.where(labels < 0, unit[:, columns], _LABEL * (x[:, columns] == labels))

    def distances(self, x: Matrix, centre: Vector) -> Vector:
        """Between designs, whatever the uncertain inputs are."""
        away = self.features(self.designs(x)) - self.features(self.designs(centre[None]))
        return np.asarray(np.linalg.norm(away, axis=1))

    @cached_property
    def positive(self) -> Mask:
        """The columns whose logarithm is worth trying, and is not their scale already."""
        low, high = self.limits
        plain = ~self.inputs.scaling.logged & ~self.inputs.categorical
        return np.asarray(plain & (low > 0) & (high > _WORTH_A_LOGARITHM * low))

    @cached_property
    def _by_label(self) -> tuple[Integers, Integers]:
        return self.inputs.by_label()

    @cached_property
    def _scaled(self) -> tuple[Vector, Vector]:
        low, high = self.inputs.scaling(self.limits)
        return low, np.where(high > low, high - low, 1.0)

    @cached_property
    def _widest_step(self) -> Vector:
        steps = np.zeros(len(self.chosen))
        for column in np.flatnonzero(self.inputs.discrete):
            x = np.tile(self.limits[0], (len(self.levels(column)), 1))
            x[:, column] = np.clip(self.levels(column), *self.limits[:, column])
            steps[column] = np.diff(self.unit(x)[:, column]).max(initial=0)
        return steps
