"""The distribution of one input."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import scipy

from surrogate.arrays import Array, Vector
from surrogate.errors import InputError, whole_number
from surrogate.saved import Saved

MOST_COLUMNS = 10_000


@dataclass(frozen=True, kw_only=True)
class Distribution(Saved, ABC):
    """`size` makes one input an array of that many independent values. `unit` is only a label."""

    size: int | None = field(default=None, repr=False)
    unit: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if self.size is not None:
            self._set("size", whole_number("size", self.size, most=MOST_COLUMNS))
        self._set("unit", str(self.unit or ""))
        self._check()

    @abstractmethod
    def _check(self) -> None:
        """Refuse impossible parameters, and put the others in the form that is saved."""

    @abstractmethod
    def quantile(self, probability: Array) -> Array: ...

    @abstractmethod
    def cdf(self, x: Array) -> Array:
        """For a discrete input, the middle of each value's step."""

    @property
    def support(self) -> tuple[float, float]:
        with np.errstate(divide="ignore"):
            low, high = self.quantile(np.array([0.0, 1.0]))
        return float(low), float(high)

    @property
    def logarithmic(self) -> bool:
        """Whether the input's logarithm is its natural scale."""
        return False

    @property
    def levels(self) -> Vector | None:
        """The values of a discrete input, in rising order."""
        return None

    @property
    def labels(self) -> tuple[Any, ...] | None:
        """The values of a categorical input. Points hold their positions 0, 1, ..."""
        return None

    def value(self, number: float) -> Any:
        """What the simulator receives for a number in a point."""
        return number

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _numbers(self, *names: str, infinite: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            if (
                isinstance(value, bool)
                or not isinstance(value, Real)
                or math.isnan(value)
                or (math.isinf(value) and not infinite)
            ):
                raise InputError(f"{name} must be a finite number, and is {value!r}.")
            self._set(name, float(value))

    def _positive(self, *names: str) -> None:
        self._numbers(*names)
        for name in names:
            if getattr(self, name) <= 0:
                raise InputError(f"{name} must be above 0, and is {getattr(self, name):g}.")


def _check_order(low: float, high: float) -> None:
    if not low < high:
        raise InputError(f"low must be below high, and they are {low:g} and {high:g}.")


@dataclass(frozen=True)
class Uniform(Distribution):
    """Every value between `low` and `high` is equally likely."""

    low: float
    high: float

    def _check(self) -> None:
        self._numbers("low", "high")
        _check_order(self.low, self.high)
        if math.isinf(self.high - self.low):
            raise InputError("low and high are too far apart for a float. Use a larger unit.")

    def quantile(self, probability: Array) -> Array:
        return np.minimum(self.low + (self.high - self.low) * probability, self.high)

    def cdf(self, x: Array) -> Array:
        return np.clip((x - self.low) / (self.high - self.low), 0, 1)


@dataclass(frozen=True)
class LogUniform(Distribution):
    """Every order of magnitude between `low` and `high` is equally likely."""

    low: float
    high: float

    def _check(self) -> None:
        self._positive("low", "high")
        _check_order(self.low, self.high)

    @property
    def logarithmic(self) -> bool:
        return True

    def quantile(self, probability: Array) -> Array:
        x = self.low ** (1 - probability) * self.high**probability
        return np.clip(x, self.low, self.high)

    def cdf(self, x: Array) -> Array:
        return np.log(np.clip(x, self.low, self.high) / self.low) / math.log(self.high / self.low)


@dataclass(frozen=True)
class Normal(Distribution):
    """The Gaussian with standard deviation `sd`."""

    mean: float
    sd: float

    def _check(self) -> None:
        self._numbers("mean")
        self._positive("sd")

    def quantile(self, probability: Array) -> Array:
        return np.asarray(self.mean + self.sd * scipy.special.ndtri(probability))

    def cdf(self, x: Array) -> Array:
        return np.asarray(scipy.special.ndtr((x - self.mean) / self.sd))


@dataclass(frozen=True)
class LogNormal(Distribution):
    """`mean` and `sd` are those of the variable itself, not of its logarithm."""

    mean: float
    sd: float

    def _check(self) -> None:
        self._positive("mean", "sd")

    @property
    def logarithmic(self) -> bool:
        return True

    @cached_property
    def _logarithm(self) -> Normal:
        variance = math.log1p((self.sd / self.mean) ** 2)
        return Normal(math.log(self.mean) - variance / 2, math.sqrt(variance))

    def quantile(self, probability: Array) -> Array:
        return np.exp(self._logarithm.quantile(probability))

    def cdf(self, x: Array) -> Array:
        return self._logarithm.cdf(np.log(np.maximum(x, np.finfo(float).tiny)))


@dataclass(frozen=True)
class TruncatedNormal(Distribution):
    """The normal with this `mean` and `sd`, cut to lie between `low` and `high`."""

    mean: float
    sd: float
    low: float = -math.inf
    high: float = math.inf

    def _check(self) -> None:
        self._numbers("mean")
        self._positive("sd")
        self._numbers("low", "high", infinite=True)
        _check_order(self.low, self.high)

    @cached_property
    def _frozen(self) -> Any:
        low, high = (self.low - self.mean) / self.sd, (self.high - self.mean) / self.sd
        return scipy.stats.truncnorm(low, high, self.mean, self.sd)

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def quantile(self, probability: Array) -> Array:
        return np.asarray(np.clip(self._frozen.ppf(probability), self.low, self.high))

    def cdf(self, x: Array) -> Array:
        return np.asarray(self._frozen.cdf(x))


@dataclass(frozen=True)
class Choice(Distribution):
    """One of `values`: numbers, which have an order, or names, which have none."""

    values: Sequence[Any]
    probabilities: Sequence[float] | None = None

    def _check(self) -> None:
        if isinstance(self.values, str) or not np.iterable(self.values):
            raise InputError(f"values must be a list, and is {self.values!r}.")
        values = [v.item() if isinstance(v, np.generic) else v for v in self.values]
        for value in values:
            if not isinstance(value, str) and not (
                isinstance(value, Real) and math.isfinite(value)
            ):
                raise InputError(f"values must be finite numbers or names, and one is {value!r}.")
        if isinstance(self.values, Set):  # its order differs from process to process
            values.sort(key=str)
        if min(len(set(values)), len(set(map(str, values)))) < max(len(values), 2):
            raise InputError(f"values must be two or more, all different, and are {values}.")
        self._set("values", tuple(values))
        if self.probabilities is not None:
            shares = float_array("probabilities", self.probabilities)
            if shares.shape != (len(values),) or shares.min() <= 0 or abs(shares.sum() - 1) > 1e-2:
                raise InputError(
                    "probabilities must be one for each value, above 0, with a sum of 1, "
                    f"and are {shares.tolist()}."
                )
            self._set("probabilities", tuple(shares.tolist()))

    @cached_property
    def labels(self) -> tuple[Any, ...] | None:
        return tuple(self.values) if any(isinstance(v, str) for v in self.values) else None

    @cached_property
    def _order(self) -> Any:
        return np.arange(len(self.values)) if self.labels else np.argsort(self.values)

    @cached_property
    def levels(self) -> Vector:
        return np.asarray(self._order if self.labels else np.sort(self.values), dtype=float)

    @cached_property
    def _steps(self) -> Vector:
        shares = np.array(self.probabilities or np.ones(len(self.values)))[self._order]
        return np.concatenate([[0], np.cumsum(shares) / shares.sum()])

    def quantile(self, probability: Array) -> Array:
        return self.levels[np.searchsorted(self._steps[1:-1], probability, side="right")]

    def cdf(self, x: Array) -> Array:
        return np.interp(x, self.levels, (self._steps[:-1] + self._steps[1:]) / 2)

    def value(self, number: float) -> Any:
        return self.values[self._order[np.abs(self.levels - number).argmin()]]


@dataclass(frozen=True)
class Tabulated(Distribution):
    """A continuous distribution, linear between `values` at the given cumulative probabilities."""

    values: Sequence[float] = field(repr=False)
    cumulative: Sequence[float] = field(repr=False)

    def _check(self) -> None:
        for name in ("values", "cumulative"):
            self._set(name, tuple(float_array(name, getattr(self, name)).tolist()))
        _check_order(self.values[0], self.values[-1])

    @property
    def logarithmic(self) -> bool:
        """If it is positive, spans decades, and has most of its mass in the lower ones."""
        low, median, high = self.quantile(np.array([0, 0.5, 1]))
        return bool(0 < 100 * low < high and median < high / 10)

    def quantile(self, probability: Array) -> Array:
        return np.interp(probability, self.cumulative, self.values)

    def cdf(self, x: Array) -> Array:
        return np.interp(x, self.values, self.cumulative)


def float_array(name: str, values: object) -> Array:
    try:
        array = np.array(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name} must hold only numbers, in rows of equal length.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must hold only finite numbers.")
    return array
