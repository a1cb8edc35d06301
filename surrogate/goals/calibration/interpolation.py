"""Reading an array output at the measurements' own coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from surrogate.arrays import Integers, Matrix, Vector

#: For each measurement, some positions along one axis, and their weights.
type Stencil = tuple[Integers, Matrix]

_WILD = 2.0  # a cubic whose weights add to more in size, as on a very uneven grid, gives way


def stencil(grid: Vector, at: Vector) -> Stencil:
    """Lagrange's cubic through the four nearest points of `grid`, which may be in any order."""
    order, width = np.argsort(grid, kind="stable"), min(len(grid), 4)
    above = np.clip(np.searchsorted(grid[order], at), 1, max(len(grid) - 1, 1))
    places = np.clip(above - 2, 0, len(grid) - width)[:, None] + np.arange(width)
    nodes, weights = grid[order][places], np.ones(places.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        for i in range(width):
            for j in set(range(width)) - {i}:
                weights[:, i] *= (at - nodes[:, j]) / (nodes[:, i] - nodes[:, j])
        if (wild := ~(np.abs(weights).sum(axis=1) <= _WILD)).any():
            low, high = grid[order][above - 1], grid[order][above]
            share = np.nan_to_num((at - low) / (high - low)).clip(0, 1)[:, None]
            line = share * (places == above[:, None]) + (1 - share) * (places == above[:, None] - 1)
            weights[wild] = line[wild]
    return order[places], weights


def reading_matrix(stencils: Sequence[Stencil], shape: tuple[int, ...], count: int) -> Any:
    """Sparse (count, size): the product of a stencil along each axis."""
    places, weights = np.zeros((count, 1), dtype=np.int64), np.ones((count, 1))
    for (along, shares), length in zip(stencils, shape, strict=True):
        places = (places[:, :, None] * length + along[:, None]).reshape(count, -1)
        weights = (weights[:, :, None] * shares[:, None]).reshape(count, -1)
    entries = weights.ravel(), (np.repeat(np.arange(count), places.shape[1]), places.ravel())
    return scipy.sparse.csr_array(entries, shape=(count, int(np.prod(shape))))
