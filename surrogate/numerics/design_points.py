"""The likeliest points of a region of the standard normal distribution: FORM's design points."""

import numpy as np
import scipy
from numpy.random import Generator

from surrogate.arrays import Integers, Mask, Matrix
from surrogate.numerics.subset_simulation import Level

_STARTS = 96
_FEW, _ROUNDS = 8, 3  # once it finds more than a few, the search is repeated while it finds more
_MOST_VALUES = 4096  # of the level function in one iteration, which limits the starts among many
_WIDTH = 3.0  # of the starts that lie all around, in standard deviations
_ITERATIONS = 8
_DAMPING = 0.6  # full steps swing to and fro where the edge is as curved as a hyperbola
_STEP = 0.05  # of the finite differences
_CLOSE = 0.5  # standard deviations: to the edge, for a point to count; or to a point, to be it


def design_points(level: Level, known: Matrix, fixed: Mask, rng: Generator) -> Matrix:
    """The distinct points at which `level` is about 0 that are locally nearest the origin.

    A third of the searches start from points `known` to be near that edge. The rest start far out
    all around, since subset simulation can lose one of several regions, or never see a steep one.
    """
    count = int(np.clip(_MOST_VALUES // (np.sum(~fixed) + 1), 3, _STARTS))
    found = known[:0]
    for _ in range(_ROUNDS):
        starts = rng.standard_normal((count, len(fixed))) * np.where(fixed, 1, _WIDTH)
        starts[::3] = rng.choice(known, len(starts[::3]))
        u, before = np.vstack([found, _searched(level, starts, np.flatnonzero(~fixed))]), len(found)
        close = scipy.spatial.distance.cdist(u, u) < _CLOSE
        found = u[~np.tril(close, -1).any(axis=1)]
        if len(found) - before <= (0 if before else _FEW):
            break
    return found


def _searched(level: Level, u: Matrix, free: Integers) -> Matrix:
    """Where u ← (∇g·u - g) ∇g / |∇g|², in the `free` columns, reaches the edge g = 0."""
    steps = np.zeros((len(free) + 1, u.shape[1]))
    steps[1 + np.arange(len(free)), free] = _STEP
    with np.errstate(all="ignore"):  # a search that meets no slope is dropped at the end
        for _ in range(_ITERATIONS):
            values = level((u[:, None] + steps).reshape(-1, u.shape[1])).reshape(len(u), -1)
            slope = (values[:, 1:] - values[:, :1]) / _STEP
            steepness = np.linalg.norm(slope, axis=1)
            normal, beyond = slope / steepness[:, None], values[:, 0] / steepness
            aim = normal * (np.sum(normal * u[:, free], axis=1) - beyond).clip(-9, 9)[:, None]
            u[:, free] += _DAMPING * np.nan_to_num(aim - u[:, free])
        return u[np.abs(beyond) < _CLOSE]
