"""How the designs that are known compare with each other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.goals.optimum.landscape import Benchmark

_PENALTY = 10.0  # on a violation, against 1 for the objective, each over its typical spread
#: An optimum near 0 has no size of its own, so it gets this share of the typical run's excess.
_LEAST_SIZE = 1e-3


@dataclass(frozen=True, eq=False)
class Standing:
    """`designs` with their `losses` (n, objectives) and `excesses` (n, requirements).

    Only the `eligible` can be the answer. `expected` are the losses with no allowance for doubt.
    """

    designs: Matrix
    losses: Matrix
    excesses: Matrix
    eligible: Mask
    expected: Matrix

    @cached_property
    def feasible(self) -> Mask:
        return np.asarray(
            self.eligible & (self.excesses <= 0).all(1) & (self.losses < 1e100).all(1)
        )

    @cached_property
    def spread(self) -> Vector:
        return _spread(self.losses)

    @cached_property
    def spreads(self) -> Vector:
        return np.append(self.spread, 1 / self._weights)

    @cached_property
    def order(self) -> Integers:
        """The eligible first, by their merit."""
        return np.lexsort([self.merit, ~self.eligible])

    @property
    def leaders(self) -> Matrix:
        """The best designs or, if none is feasible, those of most merit."""
        return self.designs[self.best if len(self.best) else self.order[:3]]

    @cached_property
    def nearest(self) -> int:
        """The design that is nearest to being feasible."""
        return int(np.lexsort([self.violation(self.excesses), ~self.eligible])[0])

    @cached_property
    def balanced(self) -> int:
        """Of the best, the one whose worst objective is least far along the front."""
        front, size = self.benchmark.front, self.benchmark.size
        return int(self.best[((front - front.min(axis=0)) / size).max(axis=1).argmin()])

    def violation(self, excesses: Matrix) -> Vector:
        """A model's last column may be the crashes' margin, which a finished run does not have."""
        return np.asarray(np.maximum(excesses[:, : len(self._weights)], 0) @ self._weights)

    @cached_property
    def _weights(self) -> Vector:
        return 1 / _spread(self.excesses)

    @cached_property
    def merit(self) -> Vector:
        return self.merit_of(self.losses, self.excesses)

    def merit_of(self, losses: Matrix, excesses: Matrix) -> Vector:
        """The first objective with a penalty: a near miss may be the best place to go on from."""
        return np.asarray(losses[:, 0] + _PENALTY * self.spread[0] * self.violation(excesses))

    @cached_property
    def best(self) -> Integers:
        """The feasible designs that no other beats in every objective, by the first objective."""
        rows = np.flatnonzero(self.feasible)
        rows, front = rows[np.lexsort(self.losses[rows].T[::-1])], []
        while len(rows):
            front.append(rows[0])
            rows = rows[(self.losses[rows] < self.losses[rows[0]]).any(axis=1)]
        return np.array(front, dtype=np.int64)

    @cached_property
    def benchmark(self) -> Benchmark:
        """Sizes are the optimum's own, or the front's extent. At first, anything feasible wins."""
        if not len(self.best):
            return Benchmark(np.quantile(self.losses, [0.9], axis=0) + self.spread, self.spread)
        front = self.losses[self.best]
        size = np.ptp(front, axis=0) if len(front) > 1 else np.abs(front[0])
        above = np.median(np.abs(self.losses - front.min(axis=0)), axis=0)
        size = np.maximum(size, _LEAST_SIZE * above)
        return Benchmark(front, np.where(size > 0, size, self.spread))

    def with_row(self, row: int, other: Standing) -> Standing:
        """With the one design of `other` in that place."""
        here = (np.arange(len(self.designs)) == row)[:, None]
        names = ("designs", "losses", "excesses", "expected")
        changed = {
            name: np.where(here, getattr(other, name), getattr(self, name)) for name in names
        }
        return replace(self, **changed)

    def gain_since(self, count: int) -> float:
        """Of the best over the first `count` designs or, if none is feasible, over a poor one."""
        earlier = self.losses[: max(count, 0)][self.feasible[: max(count, 0)]]
        poor = np.quantile(self.losses, [0.9], axis=0)
        before = Benchmark(earlier if len(earlier) else poor, self.benchmark.size)
        return float(before.gain(self.losses[self.best]).max(initial=0))


def _spread(table: Matrix) -> Vector:
    """Each column's interquartile range or, failing that, its range, or its size."""
    low, first, third, high = np.quantile(table, [0, 0.25, 0.75, 1], axis=0).reshape(4, -1)
    options = [third - first, high - low, np.abs(high)]
    return np.select([option > 0 for option in options], options, 1.0)
