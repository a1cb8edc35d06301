"""The error for inputs like those of a table that crosses a few levels of each.

Such a table does not sample any smooth distribution. It tests a model well where its levels cross,
and hardly at all between them, so one figure cannot speak for both.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.inputs import Inputs
from surrogate.numerics.groups import equal_rows
from surrogate.saved import Saved
from surrogate.validation.extrapolation import why_untestable

_ROWS_A_LEVEL, _SHARE_ON_LEVELS = 3, 0.9
#: Two columns are one factor if under this share of their possible pairs occur. Random pairs fill
#: at least 1 - 1/e of them.
_TIED = 0.6
_MOST_COLUMNS = 64  # since every pair of them is compared


@dataclass(frozen=True, eq=False)
class Factors(Saved):
    """Groups of `columns` that change together, as the sizes of a hull do, and their `levels`."""

    columns: tuple[Integers, ...]
    levels: tuple[Matrix, ...]

    @classmethod
    def of(cls, inputs: Inputs, points: Matrix) -> Factors | None:
        """None unless the distinct `points` hold some continuous input at a few levels."""
        codes = np.array([np.unique(column, return_inverse=True)[1] for column in points.T])
        shared = np.array([np.mean(np.bincount(code)[code] >= _ROWS_A_LEVEL) for code in codes])
        stepped = np.flatnonzero(shared >= _SHARE_ON_LEVELS)
        if inputs.discrete[stepped].all() or len(stepped) > _MOST_COLUMNS:
            return None
        if why_untestable(inputs, points):
            return None
        codes, tied = codes[stepped], np.zeros((len(stepped),) * 2, dtype=bool)
        counts = codes.max(axis=1) + 1
        for i, j in combinations(range(len(stepped)), 2):
            pairs = len(np.unique(codes[i] * counts[j] + codes[j]))
            tied[i, j] = pairs < _TIED * min(counts[i] * counts[j], len(points))
        count, factor = scipy.sparse.csgraph.connected_components(tied, directed=False)
        columns = tuple(stepped[factor == k] for k in range(count))
        return cls(columns, tuple(np.unique(points[:, each], axis=0) for each in columns))

    def crossings(self, x: Matrix) -> Mask:
        """Whether each point has one of the table's levels of every factor, to single precision."""
        found = np.ones(len(x), dtype=bool)
        for columns, levels in zip(self.columns, self.levels, strict=True):
            rows = np.flatnonzero(found)
            with np.errstate(over="ignore"):
                both = np.vstack([levels, x[rows][:, columns]]).astype(np.float32)
            first, group = equal_rows(both.astype(float))
            found[rows] = first[group[len(levels) :]] < len(levels)
        return found


@dataclass(frozen=True, eq=False)
class RowError(Saved):
    """How far one output's rows are missed when each is held out.

    `misses` (size,) is the root mean square for each value, and `error` is over the rows' standard
    deviation. `ratio` is the miss as a share of the value itself, for rows that are not 0.
    """

    factors: Factors
    misses: Vector
    error: float
    ratio: float

    @classmethod
    def of(cls, factors: Factors, rows: Matrix, held_out: Matrix, noise: float) -> RowError:
        """From tables (n, size). `noise` is one run's standard deviation, which is no error.

        What a model takes for noise may be detail that it missed, so half of the miss always stays.
        """
        squares = np.mean((held_out - rows) ** 2, axis=0)
        squares *= max(1 - noise**2 / (squares.mean() or 1), 1 / 4)
        error = np.sqrt(squares.sum() / (rows.var(axis=0).sum() or 1))
        sizes = np.abs([held_out, rows])[:, (held_out != 0) & (rows != 0)]
        spread = np.sqrt(np.sum(np.log(sizes[0] / sizes[1]) ** 2) / max(sizes.shape[1], 1))
        return cls(factors, np.sqrt(squares), float(error), float(np.expm1(spread)))
