"""The least or greatest value of an output within the inputs' range."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate.analysis.estimate import REACH, Estimate
from surrogate.analysis.response import BLOCK_ENTRIES, FRESH, Response
from surrogate.arrays import Matrix, Vector
from surrogate.inputs import Inputs

STARTS = 8
MOST_LEVELS_TRIED = 64


@dataclass(frozen=True, eq=False)
class Optimum:
    """The model's best `value`, at `point`, by name, and at `index` within an array output.

    The interval is for the simulator's own best value, which may lie elsewhere: it reaches as far
    as the model's error allows at any point that was tried.
    """

    value: Estimate
    point: dict[str, Any]
    index: tuple[int, ...] = ()


def optimum(response: Response, sign: float, position: int | None = None) -> Optimum:
    """Minimises `sign` times the output's value at `position`, or by default the least of them all.

    The best of the runs and of points spread over the range are each taken downhill.
    """
    output = response.output
    chosen = np.arange(response.size) if position is None else np.array([position])
    objective = _Objective(response, sign * output.offset[chosen], sign * output.basis[:, chosen])
    candidates = _candidates(response)
    values = objective(candidates)
    candidates, values = candidates[np.isfinite(values)], values[np.isfinite(values)]
    starts = _far_apart(response.inputs, candidates[np.argsort(values)[:256]])
    ends = np.array([_descend(objective, start, float(np.std(values)) or 1.0) for start in starts])
    best = ends[objective(ends).argmin()][None]

    at_best = objective.each_value(best)[0]
    place = int(chosen[at_best.argmin()])
    value, spread = at_best.min(), output.spread(best).ravel()[place]
    tried = np.vstack([candidates, ends])
    spreads = np.sqrt(
        response.spreads(tried) ** 2 @ output.basis[:, place] ** 2 + output.lost[place]
    )
    there = sign * (output.offset[place] + response.scores(tried) @ output.basis[:, place])
    low, high = sorted([sign * np.min(there - REACH * spreads), sign * (value + REACH * spread)])
    index = tuple(int(i) for i in np.unravel_index(place, output.shape))
    return Optimum(Estimate(sign * value, low, high), response.inputs.values(best[0]), index)


@dataclass(frozen=True, eq=False)
class _Objective:
    response: Response
    offset: Vector
    basis: Matrix

    def each_value(self, x: Matrix) -> Matrix:
        return np.asarray(self.offset + self.response.scores(x) @ self.basis)

    def __call__(self, x: Matrix) -> Vector:
        """Infinite where the simulator fails."""
        pieces = np.array_split(x, 1 + len(x) * len(self.offset) // BLOCK_ENTRIES)
        least = np.concatenate([self.each_value(p).min(axis=1) for p in pieces if len(p)])
        return np.where(self.response.works(x), least, np.inf)

    def with_gradient(self, x: Matrix) -> tuple[float, Vector]:
        values = self.each_value(x)[0]
        slopes = np.vstack([c.gradient(x) for c in self.response.output.components])
        return float(values.min()), self.basis[:, values.argmin()] @ slopes


def _candidates(response: Response) -> Matrix:
    inputs = response.inputs
    count = response.affordable(0.2, 2**9, 2**13, extra_cost=response.size)
    typical = np.vstack(list(response.sample(count, seed=FRESH)))
    low, high = inputs.scaling(inputs.range)
    box = np.random.default_rng(0).uniform(low, high, (count, inputs.dimension))
    return inputs.nearest_valid(np.vstack([response.points, typical, inputs.scaling.inverse(box)]))


def _far_apart(inputs: Inputs, ranked: Matrix) -> Matrix:
    """The best points that are not next to a better one, so that they lead to different valleys."""
    z, chosen = inputs.scaling(ranked), [0]
    for i in range(len(z)):
        if len(chosen) < STARTS and np.abs(z[chosen] - z[i]).max(axis=1).min() > 0.5:
            chosen.append(i)
    return ranked[chosen]


def _descend(objective: _Objective, x: Vector, scale: float) -> Vector:
    inputs = objective.response.inputs
    moves: list[Callable[[Vector], Vector]] = []
    if not inputs.discrete.all():
        moves.append(lambda x: _follow_gradient(objective, x, scale))
    if inputs.discrete.any():
        moves.append(lambda x: _try_levels(objective, x))
    if objective.response.failures is not None:
        moves.append(lambda x: _search_nearby(objective, x))
    value = objective(x[None])[0]
    for _ in range(1 if len(moves) == 1 and not inputs.discrete.any() else 4):
        before = value
        for move in moves:
            moved = move(x)
            if (reached := objective(moved[None])[0]) < value:
                x, value = moved, reached
        if before - value < 1e-9 * scale:
            break
    return x


def _follow_gradient(objective: _Objective, start: Vector, scale: float) -> Vector:
    """L-BFGS-B over the continuous columns, each scaled to its own spread."""
    from scipy.optimize import minimize

    inputs = objective.response.inputs
    scaling, free = inputs.scaling, ~inputs.discrete
    origin, level = scaling(start[None]), objective(start[None])[0]

    def point(moved: Vector) -> Matrix:
        z = origin.copy()
        z[0, free] = moved
        return np.where(free, np.clip(scaling.inverse(z), *inputs.range), start)

    def scaled(moved: Vector) -> tuple[float, Vector]:
        x = point(moved)
        value, slope = objective.with_gradient(x)
        return (value - level) / scale, (slope / scaling.derivative(x)[0])[free] / scale

    bounds = scaling(inputs.range).T[free]
    options = {"maxiter": 200, "ftol": 1e-12, "gtol": 1e-9}
    found = minimize(
        scaled, origin[0, free], jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return np.asarray(point(found.x)[0])


def _try_levels(objective: _Objective, x: Vector) -> Vector:
    """Each discrete column in turn takes the best of its values."""
    inputs = objective.response.inputs
    for column in np.flatnonzero(inputs.discrete):
        levels = np.asarray(inputs.marginals[column].levels)
        low, high = inputs.range[:, column]
        levels = levels[(levels >= low) & (levels <= high)]
        nearest = np.argsort(np.abs(levels - x[column]))[:MOST_LEVELS_TRIED]
        levels = np.append(levels[nearest], levels[:: 1 + len(levels) // MOST_LEVELS_TRIED])
        tried = np.tile(x, (len(levels), 1))
        tried[:, column] = levels
        x = tried[objective(tried).argmin()]
    return x


def _search_nearby(objective: _Objective, x: Vector) -> Vector:
    """Random steps that shrink. Unlike a gradient, they can slide along a failure region's edge."""
    inputs = objective.response.inputs
    rng = np.random.default_rng(0)
    for step in np.geomspace(1, 1e-4, 40):
        z = inputs.scaling(x[None]) + step * rng.standard_normal((64, len(x)))
        near = np.where(inputs.discrete, x, np.clip(inputs.scaling.inverse(z), *inputs.range))
        tried = np.vstack([x, near])
        x = tried[objective(tried).argmin()]
    return x
