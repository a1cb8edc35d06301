"""Numbers such as 1e30 or -999, which a simulator returns in place of an answer."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from surrogate.arrays import Array, Mask, Matrix, Vector
from surrogate.errors import InputError, check_limit, quoted
from surrogate.numerics.groups import equal_rows

#: The values that mark a failure, or None to recognise them.
type FailureValues = tuple[float, ...] | None

MOST_STATED = 100
NINES = [float("9" * count + tail) for count in range(3, 10) for tail in ("", ".9", ".99")]
CUSTOMARY = (-1.0, -99.0, -99.9, -99.99, -32767.0, -32768.0, *NINES, *(-v for v in NINES))
FAR = 1000.0  # times the size of every other value
LARGE = 1e4
_LIMITS = (2.0**31, 2.0**32, 2.0**63, 9.96921e36, 2.0**128, np.finfo(float).max)  # one is NetCDF's
_OTHER_MARKERS = 3
_HARDLY_TIED, _OFTEN = 1.05, 8  # runs for each different value, and a multiple of that
FEWEST_OTHERS = 6  # different values, which show the output's sign and range


def as_failure_values(given: Any) -> FailureValues:
    """From "auto", "none", a number, a list of numbers, or text such as "-999, 1e30"."""
    if given is None or (isinstance(given, str) and given.lower() in ("auto", "none")):
        return () if given and given.lower() == "none" else None
    listed = re.split(r"[,\s]+", given.strip("[] ")) if isinstance(given, str) else given
    try:
        values = np.atleast_1d(np.array(listed, dtype=float))
    except TypeError, ValueError:
        values = np.array([np.nan])
    if values.ndim > 1 or not np.isfinite(values).all() or isinstance(given, bool):
        raise InputError(
            'failure_values must be "auto", "none" or finite numbers, such as [-999], and is '
            f"{quoted(given)}."
        )
    check_limit("failure_values", len(values), MOST_STATED, "numbers")
    return tuple(values.tolist())


def marked_runs(
    points: Matrix, outputs: Mapping[str, Array], stated: FailureValues
) -> dict[int, tuple[str, float]]:
    """For each run that holds a marker, the output and the value. Outputs are (n, ...)."""
    tables = {name: values.reshape(len(points), -1) for name, values in outputs.items()}
    marked: dict[int, tuple[str, float]] = {}
    sound = np.ones(len(points), dtype=bool)
    while found := next(_markers(points, tables, sound, stated), None):
        name, value, rows = found
        marked |= dict.fromkeys(np.flatnonzero(rows).tolist(), (name, value))
        sound &= ~rows
    return marked


def _markers(
    points: Matrix, tables: Mapping[str, Matrix], sound: Mask, stated: FailureValues
) -> Iterator[tuple[str, float, Mask]]:
    """Among the runs that still seem `sound`."""
    for name, table in tables.items():
        for value in _candidates(table[sound]) if stated is None else stated:
            rows = sound & _equal(table, value).any(axis=1)
            if not rows.any():
                continue
            if stated is not None:
                yield name, value, rows
                continue
            count = len(equal_rows(points[rows])[0])
            whole = np.hstack([each[rows] for each in tables.values()])
            throughout = whole.shape[1] > 1 and bool(np.all(whole == value))
            others = table[sound & ~rows]
            others = others[np.isfinite(others)]
            if _is_marker(value, others, count, throughout):
                yield name, value, rows


def _equal(table: Matrix, value: float) -> Mask:
    """Also if the program kept it in single precision, where 1e30 is 1.0000000150474662e30."""
    with np.errstate(over="ignore"):
        return np.asarray((table == value) | (table == float(np.float32(value))))


def _candidates(table: Matrix) -> list[float]:
    values = table[np.isfinite(table)]
    if not values.size:
        return []
    extremes = [float(end) for end in (values.min(), values.max()) if abs(end) >= LARGE]
    return [*extremes, *np.unique(values[np.isin(values, CUSTOMARY)]).tolist()]


def _is_marker(value: float, others: Vector, count: int, throughout: bool) -> bool:
    """A true floor or ceiling is one that other values approach, and a marker stands apart.

    Runs at `count` points have the value, and it is `throughout` if they have nothing else.
    """
    different, repeated = np.unique(others), count > 1
    if len(different) < 2:
        return False
    if abs(value) >= LARGE and (repeated or _is_round(value)):
        # A simulator may have a marker for each kind of failure.
        sizes = np.sort(np.abs(different))
        kept = [size for size in sizes[-_OTHER_MARKERS:] if size < LARGE or not _is_round(size)]
        if 0 < max([*sizes[:-_OTHER_MARKERS][-1:], *kept], default=0) < abs(value) / FAR:
            return True
    if value not in CUSTOMARY:
        return False
    if throughout and repeated:
        return True
    # Among many rounded values, any one may be hit by chance.
    ties = len(others) / len(different)
    singled_out = count > (1 if ties < _HARDLY_TIED else _OFTEN * ties)
    others = different[~np.isin(different, CUSTOMARY)]
    if len(others) < (FEWEST_OTHERS if value == -1 else 2):
        return False
    low, high = others[0], others[-1]
    gap = max(low - value, value - high, 0)
    counts_down = value == -1 and low == 0 and not np.any(others % 1)
    if value < 0 <= low and not counts_down:
        return repeated or gap > (high - low) / 2 or value < -1
    return value != -1 and (gap > high - low or (singled_out and not gap))


def _is_round(value: float) -> bool:
    """To single precision, or as 9.999e9 is, or as the limit of a type of number is."""
    if abs(value) >= _LIMITS[0] and np.isclose(abs(value), _LIMITS, rtol=1e-4).any():
        return True
    return (
        math.isclose(value, float(f"{value:.0e}"), rel_tol=1e-7) or f"{abs(value):e}"[:4] == "9.99"
    )
