"""Time series that a table gives with a row for each run and time."""

import numpy as np

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.errors import InputError
from surrogate.tables.column import Column


def series_rows(points: Matrix, along: Column) -> tuple[Vector, Integers]:
    """The times (k,), and the table's row for each run and time (runs, k).

    The rows of a run share their point. If a point has each time twice, it has two runs.
    """
    times, time = np.unique(along.finite(), return_inverse=True)
    _, first, point = np.unique(points, axis=0, return_index=True, return_inverse=True)
    point = first[point.ravel()]  # keeps the runs in the table's order
    runs = []
    order = np.lexsort((time, point))
    for rows in np.split(order, np.flatnonzero(np.diff(point[order])) + 1):
        counts = np.bincount(time[rows], minlength=len(times))
        if counts.min() != counts.max():
            raise InputError(
                f"{along.where(int(rows.min()))}: the run that starts here lacks a row at "
                f"{times[counts.argmin()]:g}. Give every run the same times."
            )
        runs.append(rows.reshape(len(times), -1).T)
    return times, np.concatenate(runs).astype(np.int64)
