"""Numbers and arrays that carry their own 90% interval."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surrogate.arrays import Array

REACH = 1.645  # the half-width of a 90% interval, in standard errors


class Estimate(np.float64):
    """A float, with a 90% interval from `low` to `high`. Arithmetic gives a plain float."""

    low: float
    high: float

    def __new__(cls, value: float, low: float, high: float) -> Estimate:
        self = super().__new__(cls, value)
        self.low, self.high = float(low), float(high)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (float(self), self.low, self.high)

    def __deepcopy__(self, memo: object) -> Estimate:
        return Estimate(self, self.low, self.high)

    def __repr__(self) -> str:
        return "{} (90%: {} to {})".format(*self.rounded())

    def rounded(self) -> tuple[str, ...]:
        """The value, `low` and `high` as text, with as many digits as the interval supports."""
        width, digits = self.high - self.low, 6
        if self and 0 < width < np.inf:
            digits = int(np.clip(np.floor(np.log10(abs(self) / width)) + 2, 2, 8))
        return tuple(_written(number, digits) for number in (self, self.low, self.high))


class Estimates(np.ndarray[Any, np.dtype[np.float64]]):
    """An array with 90% intervals, `low` and `high`. Indexing keeps them; arithmetic does not."""

    low: Array
    high: Array

    def __getitem__(self, key: Any) -> Any:
        value = np.asarray(self)[key]
        return estimate(value, self.low[key], self.high[key]) if hasattr(self, "low") else value

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        if not hasattr(self, "low"):  # a reshaped view or a copy
            return np.array, (np.asarray(self),)
        return estimate, (np.asarray(self), self.low, self.high)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))


def estimate(value: ArrayLike, low: ArrayLike, high: ArrayLike) -> Any:
    """An `Estimate` of a number, or `Estimates` of an array."""
    value, low, high = (np.asarray(part, dtype=float) for part in (value, low, high))
    if value.ndim == 0:
        return Estimate(float(value), float(low), float(high))
    array = value.view(Estimates)
    array.low, array.high = low, high
    return array


def carried_over(found: Any, rising: Callable[[Array], Array]) -> Any:
    """An estimate, with its interval, through a rising function."""
    return estimate(*(rising(np.asarray(part)) for part in (found, found.low, found.high)))


def _written(number: float, digits: int) -> str:
    if not 1e-4 <= abs(number) < 1e7:
        return f"{number:.{digits}g}"
    return np.format_float_positional(number, digits, fractional=False, trim="-")
