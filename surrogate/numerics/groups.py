"""Finding equal rows."""

import numpy as np

from surrogate.arrays import Integers, Matrix


def equal_rows(points: Matrix) -> tuple[Integers, Integers]:
    """The first row (m,) of each distinct point, in order, and each row's place (n,) among them."""
    places: dict[bytes, int] = {}
    rows = points + 0.0  # -0.0 and 0.0 are one point
    group = np.array([places.setdefault(row.tobytes(), len(places)) for row in rows], dtype=int)
    return np.unique(group, return_index=True)[1], group
