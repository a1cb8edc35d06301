"""The search for a model's least value, among points that are plausible and that it speaks for."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched

import numpy as np
import scipy

from surrogate.analysis.plausibility import Plausibility
from surrogate.analysis.region import Faces
from surrogate.analysis.response import BLOCK_ENTRIES, FRESH, Response
from surrogate.arrays import Mask, Matrix, Vector
from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.numerics.blocks import in_blocks

#: The share of the inputs' joint distribution that the search covers.
MASS = 0.99
STARTS = 8
_SHORTLIST = 256  # of the best candidates, among which the starts are chosen
MOST_LEVELS_TRIED = 64
_STEP_VARIANCE = 1 - 2 / np.pi  # of a normal score, given only its sign
_NUDGE = 1e-6  # of a normal score, for the slope of a quantile


@dataclass(frozen=True, eq=False)
class Search:
    """Minimises the least of the values offset + components(x) @ basis."""

    response: Response
    offset: Vector
    basis: Matrix

    def best(self) -> Vector:
        """The best of the runs and of points spread over the range are each taken downhill."""
        ranked = self._ranked(self._candidates(), _SHORTLIST)
        if not len(ranked):
            raise InputError(
                "The runs speak for no point that is plausible under the inputs' distribution. "
                "Check the inputs' distributions against the runs, or add runs."
            )
        scale = float(np.std(self._least(self.response.points))) or 1.0
        starts = _far_apart(self.response.inputs, ranked)
        return self._best_of(*(self._descend(start, scale) for start in starts))

    def each_value(self, x: Matrix) -> Matrix:
        return np.asarray(self.offset + self.response.scores(x) @ self.basis)

    def allows(self, x: Matrix) -> Mask:
        plausible = self._plausibility.squared_distance(x) <= self._plausibility.limit(1 - MASS)
        return np.asarray(plausible & ~self.response.region.outside(x) & ~self._faces.passed(x))

    @cached_property
    def _plausibility(self) -> Plausibility:
        return Plausibility(self.response.inputs, _STEP_VARIANCE)

    @cached_property
    def _faces(self) -> Faces:
        """With no reach, since a best point would use it all; and whatever the copula says."""
        region = self.response.region
        return region.faces_against(replace(region.inputs, pairs=()), reach=0)

    @cached_property
    def _box(self) -> Matrix:
        return np.asarray(np.clip(self.response.inputs.range, *self.response.region.limits))

    def _least(self, x: Matrix) -> Vector:
        rows = 1 + BLOCK_ENTRIES // len(self.offset)
        return in_blocks(lambda block: self.each_value(block).min(axis=1), x, rows)

    def _ranked(self, x: Matrix, count: int) -> Matrix:
        """The best `count` allowed points. With many inputs, asking is the cost, so few are."""
        values, found = self._least(x), x[:0]
        order = np.argsort(values, kind="stable")
        for rows in batched(order[np.isfinite(values[order])], _SHORTLIST, strict=False):
            block = x[list(rows)]
            if len(found := np.vstack([found, block[self.allows(block)]])) >= count:
                break
        return found[:count]

    def _best_of(self, allowed: Vector, *others: Matrix) -> Vector:
        return np.asarray([*self._ranked(np.vstack([allowed, *others]), 1), allowed][0])

    def _candidates(self) -> Matrix:
        response, inputs = self.response, self.response.inputs
        copula = np.count_nonzero(inputs.correlated) ** 2 / 5  # nanoseconds to apply its factor
        count = response.affordable(0.2, 2**9, 2**13, extra_cost=response.size + float(copula))
        typical = np.vstack(list(response.sample(count, seed=FRESH)))
        low, high = inputs.scaling(self._box)
        even = np.random.default_rng(0).uniform(low, high, typical.shape)
        even = inputs.nearest_valid(inputs.scaling.inverse(even))
        even[:, self._plausibility.columns] = typical[:, self._plausibility.columns]
        return np.vstack([response.points, typical, even])

    def _descend(self, x: Vector, scale: float) -> Vector:
        inputs, region = self.response.inputs, self.response.region
        edges = region.failures is not None or not inputs.discrete[region.gaps[0]].all()
        edges = edges or bool(np.isfinite(self._plausibility.caps).any())
        for _ in range(4 if edges or inputs.discrete.any() else 1):
            before = self._least(x[None])
            if not inputs.discrete.all():
                x = self._follow_gradient(x, scale)
                x = self._search_nearby(x) if edges else x
            x = self._try_levels(x)
            if before - self._least(x[None]) < 1e-9 * scale:
                break
        return x

    def _follow_gradient(self, start: Vector, scale: float) -> Vector:
        """By L-BFGS-B, or SLSQP among faces; then back towards the start until it is allowed."""
        chart = _Chart(self._plausibility, self._box, start)
        level = self._least(start[None])[0]

        def scaled(u: Vector) -> tuple[float, Vector]:
            x = chart.point(u)
            values = self.each_value(x)[0]
            slopes = np.vstack([c.gradient(x) for c in self.response.output.components])
            slope = chart.pulled_back(u, self.basis[:, values.argmin()] @ slopes)
            return (values.min() - level) / scale, slope / scale

        faces = {"type": "ineq", "fun": lambda u: -self._faces.excess(chart.point(u))[0]}
        found = scipy.optimize.minimize(
            scaled,
            chart.origin,
            jac=True,
            bounds=chart.bounds,
            constraints=[faces] if len(self._faces.levels) else [],
            tol=1e-12,
            options={"maxiter": 200},
        )
        back = np.append(0, np.geomspace(1e-9, 1, 40))[:, None]
        end = chart.point(found.x)
        return self._best_of(start, end + back * (start - end))

    def _try_levels(self, x: Vector) -> Vector:
        """Each discrete column in turn takes the best of its values."""
        inputs = self.response.inputs
        for column in np.flatnonzero(inputs.discrete):
            levels = np.asarray(inputs.marginals[column].levels)
            low, high = inputs.range[:, column]
            levels = levels[(levels >= low) & (levels <= high)]
            nearest = np.argsort(np.abs(levels - x[column]))[:MOST_LEVELS_TRIED]
            levels = np.append(levels[nearest], levels[:: 1 + len(levels) // MOST_LEVELS_TRIED])
            tried = np.tile(x, (len(levels), 1))
            tried[:, column] = levels
            x = self._best_of(x, tried)
        return x

    def _search_nearby(self, x: Vector) -> Vector:
        """Random steps that shrink. Unlike a gradient, they can slide along any edge."""
        inputs = self.response.inputs
        rng = np.random.default_rng(0)
        for step in np.geomspace(1, 1e-4, 40):
            z = inputs.scaling(x[None]) + step * rng.standard_normal((64, len(x)))
            near = np.where(inputs.discrete, x, np.clip(inputs.scaling.inverse(z), *self._box))
            x = self._best_of(x, near)
        return x


class _Chart:
    """Coordinates u for the continuous columns, in which plausibility needs no constraint.

    A column with no tail and no correlation is only scaled. The others' whitened normal scores are
    r sin(|u|) u / |u|, which is smooth and fills the ball of radius r. The discrete columns stay as
    at `start`, and r is what they leave of the plausible distance.
    """

    def __init__(self, plausibility: Plausibility, box: Matrix, start: Vector) -> None:
        inputs = plausibility.inputs
        self.plausibility, self.box, self.start = plausibility, box, start
        self.scaling, self.moving = inputs.scaling, ~inputs.discrete
        held = np.count_nonzero(inputs.discrete[plausibility.columns])
        self.round = plausibility.columns[held:]
        self.held, free = np.split(
            plausibility.whitened(plausibility.scores(start[None]))[0], [held]
        )
        left = plausibility.limit(1 - MASS) - self.held @ self.held
        self.radius = np.sqrt(max(left, 1e-12)) * (1 - 1e-9)

        origin, bounds = self.scaling(start[None])[0], self.scaling(box)
        length = np.linalg.norm(free) + 1e-300
        # Short of the rim, where the chart has no slope inwards.
        origin[self.round] = free / length * np.arcsin(min(length / self.radius, 0.99))
        bounds[:, self.round] = [[-np.inf], [np.inf]]
        self.origin, self.bounds = origin[self.moving], bounds.T[self.moving]

    def point(self, u: Vector) -> Matrix:
        z = self._all_columns(u)
        x = self.scaling.inverse(z[None])
        x[:, self.plausibility.columns] = self.plausibility.values(self._scores(z[self.round]))
        return np.where(self.moving, np.clip(x, *self.box), self.start)

    def pulled_back(self, u: Vector, slope: Vector) -> Vector:
        """The gradient by u, from that (d,) by the inputs."""
        plausibility, columns = self.plausibility, self.plausibility.columns
        v = self._all_columns(u)[self.round]
        near = plausibility.values(self._scores(v) + np.array([[-_NUDGE], [_NUDGE]]))
        below, above = np.clip(near, *self.box[:, columns])
        by_ball = slope[columns] * (above - below) / (2 * _NUDGE)
        if plausibility.factor is not None:
            by_ball = by_ball @ plausibility.factor
        by_ball, angle = self.radius * by_ball[len(self.held) :], np.linalg.norm(v) + 1e-300
        outward = v / angle * (by_ball @ v / angle)
        by_u = slope / self.scaling.derivative(self.point(u))[0]
        by_u[self.round] = np.cos(angle) * outward + np.sinc(angle / np.pi) * (by_ball - outward)
        return np.asarray(by_u[self.moving])

    def _all_columns(self, u: Vector) -> Vector:
        z = np.zeros(len(self.start))
        z[self.moving] = u
        return z

    def _scores(self, v: Vector) -> Matrix:
        ball = np.append(self.held, self.radius * np.sinc(np.linalg.norm(v) / np.pi) * v)[None]
        return ball if self.plausibility.factor is None else ball @ self.plausibility.factor.T


def _far_apart(inputs: Inputs, ranked: Matrix) -> Matrix:
    """The best points that are not next to a better one, so that they lead to different valleys."""
    z, chosen = inputs.scaling(ranked), [0]
    # With 1,000 correlated inputs a descent takes a second, so past 100 there are fewer.
    starts = np.clip(100 * STARTS // inputs.dimension, 2, STARTS)
    for i in range(len(z)):
        if len(chosen) < starts and np.abs(z[chosen] - z[i]).max(axis=1).min() > 0.5:
            chosen.append(i)
    return ranked[chosen]
