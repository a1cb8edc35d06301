"""Points that are copies of others, but for rounding."""

from decimal import Decimal

import numpy as np

from surrogate.arrays import Matrix, Vector

#: A copy lies within this share of each column's range, which three digits of most inputs keep,
#: and within this share of the spacing that evenly spread points would have.
_OF_RANGE, _OF_SPACING = 0.01, 0.05
#: With fewer digits a number is a round one, and with fewer dropped it may end in 0 by chance.
_FEWEST_DIGITS, _FEWEST_DROPPED = 3, 2
_MOST_ROWS = 100_000


def with_copies_restored(points: Matrix) -> Matrix:
    """Each row that is another one, printed or in single precision, gets that one's digits."""
    from scipy.spatial import KDTree

    if not 1 < len(points) <= _MOST_ROWS:
        return points
    distinct, place = np.unique(points, axis=0, return_inverse=True)
    spans = np.ptp(distinct, axis=0)
    scaled = (distinct - distinct.min(axis=0)) / np.where(spans > 0, spans, 1)
    reach = min(
        _OF_RANGE, _OF_SPACING * len(distinct) ** (-1 / (int(np.count_nonzero(spans)) or 1))
    )
    _, near = KDTree(scaled).query(scaled, [2, 3], p=np.inf, distance_upper_bound=reach)
    source = np.arange(len(distinct))
    for row, rank in np.argwhere(near < len(distinct)).tolist():
        if _is_copy(distinct[row], distinct[near[row, rank]]):
            source[row] = near[row, rank]
    return np.asarray(distinct[source[source]][place.ravel()])


def _is_copy(copy: Vector, original: Vector) -> bool:
    with np.errstate(over="ignore"):
        for short, long in ((copy, original), (original, copy)):
            if np.all((short == long) | (short == long.astype(np.float32))):
                return short is copy
    most = 0
    for short, long in zip(copy[copy != original], original[copy != original], strict=True):
        _, digits, last = _written(short)
        # It may have been printed from single precision.
        if abs(short - long) > 0.5 * 10.0**last + abs(long) * 2**-23:
            return False
        if len(_written(long)[1]) - len(digits) >= _FEWEST_DROPPED:
            most = max(most, len(digits))
    return most >= _FEWEST_DIGITS


def _written(number: float) -> tuple[int, tuple[int, ...], int]:
    """Its sign, its shortest digits, and the power of ten of the last."""
    sign, digits, last = Decimal(repr(float(number))).normalize().as_tuple()
    return sign, digits, int(last)
