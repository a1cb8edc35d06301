"""The best design under the models, from one start: it lands on the constraints that bind."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from surrogate.arrays import Mask, Matrix, Vector
from surrogate.goals.optimum.landscape import Benchmark, Landscape

_STEP = 1e-4  # of the region's width, for central differences
_INSIDE = 1e-7  # of that width, by which a design keeps clear of a constraint despite rounding
_OF_SLACK = 0.99  # is given up, so that an equality is met in its middle and not at an edge
_PENALTY = 100.0  # on the distance to feasibility, against 1 for a like distance downhill
_MOST_ITERATIONS = 30


@dataclass(frozen=True, eq=False)
class Descent:
    """Within `corners`, with objectives lower by `hope` standard errors and limits by -`caution`.

    Sequential quadratic programming finds the least t + penalty × s, with every objective's term
    at most t and every limit's at most s ≥ 0. So kinks vanish, and there is always a solution.
    """

    landscape: Landscape
    benchmark: Benchmark
    corners: Matrix
    hope: float
    caution: float

    def end(self, start: Vector) -> Matrix:
        """One design or two: whole numbers are held, and also moved freely and then rounded."""
        box = self.landscape.models.box
        smooth = box.numeric & ~box.inputs.discrete
        starts = [start]
        if (box.numeric & ~smooth).any():
            starts.append(self._solved(start, box.numeric))
        return np.array([self._solved(each, smooth) for each in starts])

    def _solved(self, start: Vector, free: Mask) -> Vector:
        box, d = self.landscape.models.box, int(free.sum())
        if not d:
            return start
        low, high = self.corners[:, free]
        width, origin = float(np.max(high - low)), box.unit(start[None])[0]
        stencil = _STEP * np.vstack([np.zeros(d), np.eye(d), -np.eye(d)])

        def designs(steps: Matrix) -> Matrix:
            unit = np.tile(origin, (len(steps), 1))
            unit[:, free] += width * steps
            return np.where(free, box.points(unit), start)

        first = self.landscape.outlook(start[None])
        corner = self.benchmark.corner(first.losses(-self.hope)[0])
        limits, owner = first.is_limit, np.minimum(first.owner, len(corner) - 1)
        used = limits | np.isfinite(corner[owner])
        level = np.where(limits, -_OF_SLACK * first.slack, corner[owner])[used]

        @lru_cache(maxsize=1)
        def terms(*step: float) -> tuple[Vector, Matrix]:
            outlook = self.landscape.outlook(designs(np.array(step) + stencil))
            rows = np.where(
                limits[:, None], outlook.shifted(self.caution), outlook.shifted(-self.hope)
            )[used]
            return rows[:, 0] - level, (rows[:, 1 : d + 1] - rows[:, d + 1 :]) / (2 * _STEP)

        value, slopes = terms(*np.zeros(d))
        limit, steepness = limits[used], np.linalg.norm(slopes, axis=1)
        size = self.benchmark.size[owner][used]
        steepest = np.max((steepness / size)[~limit]) or 1.0
        # A limit that is flat, or far away, must not have an immense value.
        scale = np.where(
            limit, np.maximum(steepness, np.abs(value) / 100) + 1e-100, size * steepest
        )
        offset = np.where(
            limit, _INSIDE * (first.slack[used] == 0), -np.max((value / scale)[~limit])
        )
        slack = np.column_stack([~limit, limit]).astype(float)
        cost = np.append(np.zeros(d), [1, _PENALTY])
        found = scipy.optimize.minimize(
            lambda v: (cost @ v, cost),
            np.append(np.zeros(d + 1), np.max((value / scale + offset)[limit], initial=0)),
            jac=True,
            method="SLSQP",
            bounds=[
                *zip(*(np.array([low, high]) - origin[free]) / width, strict=True),
                (None, None),
                (0, None),
            ],
            constraints={
                "type": "ineq",
                "fun": lambda v: slack @ v[d:] - terms(*v[:d])[0] / scale - offset,
                "jac": lambda v: np.hstack([-terms(*v[:d])[1] / scale[:, None], slack]),
            },
            options={"maxiter": _MOST_ITERATIONS, "ftol": _INSIDE / 2},
        )
        return np.asarray(box.snapped(designs(np.nan_to_num(found.x[None, :d])))[0])
