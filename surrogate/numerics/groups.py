"""Matching points with each other: equal ones, new ones and nearest ones."""

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix, Vector


def equal_rows(points: Matrix) -> tuple[Integers, Integers]:
    """The first row (m,) of each distinct point, in order, and each row's place (n,) among them."""
    places: dict[bytes, int] = {}
    rows = points + 0.0  # -0.0 and 0.0 are one point
    group = np.array([places.setdefault(row.tobytes(), len(places)) for row in rows], dtype=int)
    return np.unique(group, return_index=True)[1], group


def new_rows(points: Matrix, known: Matrix) -> Mask:
    """True for the first copy of each row of `points` that is not in `known`."""
    new = np.zeros(len(known) + len(points), dtype=bool)
    new[equal_rows(np.vstack([known, points]))[0]] = True
    return new[len(known) :]


def shared_rows(points: Matrix, others: Matrix) -> tuple[Integers, Integers]:
    """The indices (i, j) at which points[i] equals others[j]."""
    group = equal_rows(np.vstack([points, others]))[1]
    rows, columns = np.nonzero(group[: len(points), None] == group[len(points) :])
    return rows, columns


def often_tied(values: Vector) -> bool:
    """Whether over a fifth of them repeat another, as for a stepped or clipped output."""
    return len(np.unique(values)) < 0.8 * len(values)


def nearest_rows(points: Matrix, sites: Matrix, entries: int = 2**18) -> Integers:
    """The row of `sites` nearest to each of `points`, from about `entries` distances at a time."""
    half_norms = np.square(sites).sum(axis=1) / 2
    blocks = np.array_split(points, 1 + len(points) * len(sites) // entries)
    return np.concatenate([(half_norms - block @ sites.T).argmin(axis=1) for block in blocks])
