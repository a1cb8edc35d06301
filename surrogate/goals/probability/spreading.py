"""Runs that no model places: the first ones, and those that look for a region that it missed."""

import numpy as np
import scipy
from numpy.random import Generator

from surrogate.analysis.normal_space import NormalSpace
from surrogate.arrays import Matrix
from surrogate.contracts.design import StudyState
from surrogate.designs.candidates import with_labels
from surrogate.inputs import Inputs
from surrogate.numerics.groups import new_rows

#: In standard deviations. Runs drawn from the inputs would say nothing of a one-in-a-thousand
#: event, and from here a model reaches both that and one in a billion.
FIRST_RADIUS = 4.0
_LEAST_SPREAD = 1.5  # of each input's normal score, which matters from eight inputs on
_CANDIDATES = 256
_MOST_COUNTED = 1024


def first_runs(inputs: Inputs) -> int:
    """Enough for a plane and one check of it. Among many inputs, later runs do the rest."""
    labels = max(len(marginal.labels or ()) for marginal in inputs.marginals)
    return max(min(max(inputs.dimension + 2, 6), 32), labels + 1)


def spread_points(
    state: StudyState, count: int, rng: Generator, radius: float, *also_taken: Matrix
) -> Matrix:
    """New points about `radius` from the median, each as far as it can be from the other runs."""
    inputs, runs, space = state.inputs, state.runs, NormalSpace.of(state.inputs)
    d, taken = inputs.dimension, np.vstack([runs.points, *also_taken])
    # Simulators often fail in the far tails, so crashes draw the points in.
    radius = max(radius, _LEAST_SPREAD * d**0.5) * (1 - 0.7 * runs.failed.sum() / (len(runs) + 1))
    u = rng.standard_normal((_CANDIDATES + 4 * count, d))
    u *= radius / np.linalg.norm(u, axis=1, keepdims=True)
    if d == 1 or inputs.discrete.all():  # a sphere has too few points
        u *= rng.random((len(u), 1))
    elif d == 2:
        u *= rng.uniform(0.6, 1.1, (len(u), 1))
    x = space.points(u)
    usable = new_rows(x, taken) & state.viable(x)
    u, x, chosen = u[usable], x[usable], list[int]()

    def crowding(others: Matrix) -> Matrix:
        squares = scipy.spatial.distance.cdist(u, others, "sqeuclidean")
        return np.asarray(np.sum((squares + 1e-9) ** -2, axis=1))

    crowd = crowding(space.variables(taken[-_MOST_COUNTED:]))
    for _ in range(min(count, len(u))):
        chosen.append(int(np.argmin(crowd)))
        crowd += crowding(u[chosen[-1:]])
    return with_labels(inputs, x[chosen], taken, rng)
