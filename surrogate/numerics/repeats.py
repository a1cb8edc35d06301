"""Telling new points from ones already run."""

import numpy as np

from surrogate.arrays import Mask, Matrix
from surrogate.numerics.groups import equal_rows


def new_rows(points: Matrix, known: Matrix) -> Mask:
    """True for the first copy of each row of `points` that is not in `known`."""
    new = np.zeros(len(known) + len(points), dtype=bool)
    new[equal_rows(np.vstack([known, points]))[0]] = True
    return new[len(known) :]
