"""The first runs, which no model places."""

import numpy as np
from numpy.random import Generator

from surrogate.analysis.normal_space import NormalSpace
from surrogate.arrays import Matrix
from surrogate.designs.candidates import with_labels
from surrogate.goals.optimum.box import DesignBox
from surrogate.numerics.groups import new_rows

_WIDTH = 0.5  # of each range. A plane through the corners would say little about the middle
_REACH = 2.5  # standard deviations, of the uncertain inputs
_MOST = 32


def first_runs(box: DesignBox) -> int:
    """Nearly enough for a plane: the first steps downhill complete it, and gain as they do."""
    labels = max(len(marginal.labels or ()) for marginal in box.inputs.marginals)
    return max(min(box.inputs.dimension + 2 - box.dimension // 3, _MOST), 4, labels + 1)


def opening_points(box: DesignBox, taken: Matrix, count: int, rng: Generator) -> Matrix:
    """The middle, then a Latin hypercube. Later calls, as when all runs crash, fill the box."""
    inputs, d = box.inputs, box.inputs.dimension
    width = np.where(inputs.discrete | (len(taken) >= first_runs(box)), 1.0, _WIDTH)
    size = max(count - (not len(taken)), 1)
    cubes = [rng.permuted(np.tile(np.arange(size), (d, 1)), axis=1).T for _ in range(8)]
    unit = width * ((np.vstack(cubes) + rng.random((8 * size, d))) / size - 0.5)
    uncertain = NormalSpace.of(inputs).points(2 * _REACH * unit / width * ~box.chosen)
    x = box.snapped(np.where(box.chosen, box.points(0.5 + unit), uncertain))
    x = x if len(taken) else np.vstack([box.middle, x])
    return with_labels(inputs, x[new_rows(x, taken)][:count], taken, rng)
