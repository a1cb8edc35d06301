"""Finite-difference stencils among the runs, as rows of a regression with about equal errors.

Whatever a model misses is smooth, so it is nearly the same at two runs a small step apart. Such a
run therefore enters as its difference from its `anchor`, divided by that difference's error.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from surrogate.arrays import Array, Integers, Mask, Matrix, Vector

NEAR = 0.06  # root mean square distance per standardised input; independent points have 1.4


def anchors(z: Matrix, drawn: Mask) -> Integers:
    """For each point (n, d), the earlier one that it is a small step from, or else itself.

    An anchor is the centre of a stencil or, if there is any stencil, one of the `drawn` points.
    """
    count, dimension = z.shape
    radius = NEAR * np.sqrt(dimension)
    anchor = np.arange(count)
    head = z[:, :8]  # points that are near in all columns are near in these
    tree = scipy.spatial.KDTree(head)
    gaps = tree.query(head, k=2, distance_upper_bound=radius)[0][:, 1]
    has_stencil = False
    for row in np.flatnonzero(np.isfinite(gaps)):
        if anchor[row] == row:
            near = np.array(tree.query_ball_point(head[row], radius))
            near = near[(near > row) & (anchor[near] == near)]
            near = near[np.linalg.norm(z[near] - z[row], axis=1) < radius]
            # A stencil's steps change one input, or come in opposite pairs.
            steps = z[near] - z[row]
            single = np.sum(np.count_nonzero(steps, axis=1) == 1)
            opposite = np.sum(np.abs(steps[1:] + steps[:-1]).max(axis=1, initial=0) < 1e-9)
            is_stencil = max(single, opposite) >= dimension / 4
            has_stencil |= is_stencil
            if is_stencil or drawn[row]:
                anchor[near] = row
    return anchor if has_stencil else np.arange(count)


def forward_difference_gradient(steps: Matrix, rises: Vector) -> Vector:
    """Δy / Δz, from `steps` (n, d) that each move one input. It is 0 where none moves."""
    squares = np.sum(steps**2, axis=0)
    return np.asarray(rises @ steps / np.where(squares > 0, squares, 1))


@dataclass(frozen=True, eq=False)
class Differences:
    """Standardised points `z` (n, d) and values `y`, each the mean of `count` runs.

    `nugget` is the share of the error that differs between two runs however near they are.
    `across` is the share that varies in every input, and not only along a ridge's directions.
    """

    z: Matrix
    y: Vector
    count: Vector
    anchor: Integers
    nugget: float = 0.0
    across: float = 1.0

    @cached_property
    def stepped(self) -> Mask:
        mask: Mask = self.anchor != np.arange(len(self.y))
        return mask

    @cached_property
    def _steps(self) -> Integers:
        return np.flatnonzero(self.stepped)

    @cached_property
    def smooth_variance(self) -> Vector:
        """The variance of each step's difference in a quadratic of variance 1 in all inputs."""
        steps = self.z[self._steps] - self.z[self.anchor[self._steps]]
        variance: Vector = 2 * self.across * np.mean(steps**2, axis=1) + 1e-12
        return variance

    @cached_property
    def scale(self) -> Vector:
        """What each row is multiplied by."""
        variance = np.ones(len(self.y))
        variance[self._steps] = self.smooth_variance + 2 * self.nugget
        return np.sqrt(self.count / variance)

    def rows(self, table: Array) -> Array:
        """The regression's rows for a table (n, ...) with a row for each point. Overwrites it."""
        table[self._steps] -= table[self.anchor[self._steps]]
        table *= self.scale.reshape(-1, *[1] * (table.ndim - 1))
        return table

    def transposed(self, table: Matrix) -> Matrix:
        """The transpose of the linear map `rows`."""
        table = table * self.scale[:, None]
        np.subtract.at(table, self.anchor[self._steps], table[self._steps])
        return table

    def by_point(self, rows: Vector) -> Vector:
        """The inverse of `rows`."""
        values = rows / self.scale
        return values + np.where(self.stepped, values[self.anchor], 0)

    def with_nugget(self, nugget: float) -> Differences:
        if nugget > 0.3:  # the steps are as good as independent runs
            return replace(self, anchor=np.arange(len(self.y)), nugget=1.0)
        return replace(self, nugget=nugget)

    def local_gradients(self) -> Matrix:
        """The gradient (g, d) at each anchor with a step along most inputs. Others count as 0."""
        dimension = self.z.shape[1]
        gradients = []
        for row in np.flatnonzero(np.bincount(self.anchor) > dimension / 2):
            near = self._steps[self.anchor[self._steps] == row]
            steps, rises = self.z[near] - self.z[row], self.y[near] - self.y[row]
            single = np.count_nonzero(steps, axis=1) == 1
            if single.sum() >= dimension / 2:
                gradients.append(forward_difference_gradient(steps[single], rises[single]))
        return np.array(gradients).reshape(-1, dimension)
