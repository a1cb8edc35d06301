"""Working through many points in bounded memory."""

from collections.abc import Callable

import numpy as np

from surrogate.arrays import Array, Matrix


def in_blocks(function: Callable[[Matrix], Array], x: Matrix, rows: int) -> Array:
    """`function(x)`, which has a row for each point, worked out `rows` points at a time."""
    if len(x) <= rows:
        return function(x)
    first = function(x[:rows])
    answer = np.empty((len(x), *first.shape[1:]))
    answer[:rows] = first
    for start in range(rows, len(x), rows):
        answer[start : start + rows] = function(x[start : start + rows])
    return answer
