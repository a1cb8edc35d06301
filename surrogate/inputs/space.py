"""All the inputs of a study together.

A point is a row of floats in the user's own units, with a column for each scalar input and for each
element of an array-valued one. A categorical input's column holds the position of its label.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.errors import InputError, suggestion
from surrogate.inputs.distributions import MOST_COLUMNS, Choice, Distribution, Normal, Uniform
from surrogate.inputs.multivariate import MultivariateNormal
from surrogate.inputs.scipy_family import from_scipy
from surrogate.saved import Saved

TAIL = 1e-12  # probabilities stay this far from 0 and 1, so that every quantile is finite


@dataclass(frozen=True, eq=False)
class Scaling(Saved):
    """z = (x - shift) / scale in each column, with log x in place of x where `logged`."""

    logged: Mask
    shift: Vector
    scale: Vector

    def __call__(self, x: Matrix) -> Matrix:
        if self.logged.any():
            x = np.log(x, out=x.copy(), where=self.logged)
        return (x - self.shift) / self.scale

    def inverse(self, z: Matrix) -> Matrix:
        x = z * self.scale + self.shift
        return np.exp(x, out=x, where=self.logged)

    def derivative(self, x: Matrix) -> Matrix:
        """dz/dx (n, d)."""
        return 1 / (np.where(self.logged, x, 1.0) * self.scale)


@dataclass(frozen=True, eq=False)
class Inputs(Saved):
    """Named distributions, joined by a Gaussian copula with the correlations in `pairs`."""

    variables: dict[str, Distribution | MultivariateNormal]
    pairs: tuple[tuple[str, str, float], ...] = ()

    @classmethod
    def of(
        cls,
        inputs: Mapping[str, Any] | Inputs,
        correlation: Mapping[tuple[str, str], float] | None = None,
    ) -> Inputs:
        """Check and convert what a user wrote."""
        if isinstance(inputs, Inputs):
            unchanged = correlation is None or (
                isinstance(correlation, Mapping) and not correlation
            )
            return inputs if unchanged else cls.of(inputs.variables, correlation)
        if not isinstance(inputs, Mapping) or not inputs:
            raise InputError('inputs must name at least one input, as in {"length": (1, 2)}.')
        variables = {}
        for name, given in inputs.items():
            if not isinstance(name, str) or not name.strip():
                raise InputError(f"An input's name must be text, and one is {name!r}.")
            try:
                variables[name] = _as_distribution(given)
            except InputError as error:
                raise InputError(f'input "{name}": {error}') from None
        if (columns := sum(v.size or 1 for v in variables.values())) > MOST_COLUMNS:
            raise InputError(f"There are {columns:,} inputs, above the limit of {MOST_COLUMNS:,}.")
        space = cls(variables, _checked_pairs({} if correlation is None else correlation))
        space.copula_factor  # noqa: B018 - refuses impossible correlations before any run
        return space

    @cached_property
    def slices(self) -> dict[str, slice]:
        """The columns of each named input."""
        ends = np.cumsum([v.size or 1 for v in self.variables.values()]).tolist()
        return dict(zip(self.variables, map(slice, [0, *ends], ends, strict=False), strict=False))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """A name for each column: "load", or "x[3]" within an array-valued input."""
        return tuple(
            name if variable.size is None else f"{name}[{i}]"
            for name, variable in self.variables.items()
            for i in range(variable.size or 1)
        )

    @cached_property
    def marginals(self) -> tuple[Distribution, ...]:
        """The distribution of each column by itself."""
        marginals: list[Distribution] = []
        for v in self.variables.values():
            if isinstance(v, MultivariateNormal):
                marginals += [Normal(m, s, unit=v.unit) for m, s in zip(v.mean, v.sd, strict=True)]
            else:
                marginals += [v] * (v.size or 1)
        return tuple(marginals)

    @property
    def correlation_by_pair(self) -> dict[tuple[str, str], float]:
        """`pairs`, as `of` takes them."""
        return {(first, second): value for first, second, value in self.pairs}

    @property
    def dimension(self) -> int:
        return len(self.columns)

    @cached_property
    def correlation(self) -> Matrix | None:
        """The correlation (d, d) of the columns' normal scores, or None if all are independent."""
        joint = {n: v for n, v in self.variables.items() if isinstance(v, MultivariateNormal)}
        if not joint and not self.pairs:
            return None
        matrix = np.eye(self.dimension)
        for name, v in joint.items():
            matrix[self.slices[name], self.slices[name]] = v.cov / np.outer(v.sd, v.sd)
        for *names, value in self.pairs:
            for name in names:
                if name not in self.columns:
                    hint = suggestion(name, self.columns)
                    raise InputError(f'correlation: "{name}" is not an input. {hint}')
            i, j = map(self.columns.index, names)
            matrix[i, j] = matrix[j, i] = value
        return matrix if np.count_nonzero(matrix) > self.dimension else None

    @cached_property
    def correlated(self) -> Mask:
        """Whether each column is correlated with another."""
        if self.correlation is None:
            return np.zeros(self.dimension, dtype=bool)
        return np.asarray(np.count_nonzero(self.correlation, axis=0) > 1)

    @cached_property
    def normal(self) -> tuple[Mask, Vector, Vector]:
        """Whether each column is normal, and so linear in its score; if so, its mean and sd."""
        moments = [(m.mean, m.sd) if isinstance(m, Normal) else (0, 0) for m in self.marginals]
        means, sds = np.array(moments, dtype=float).T
        return sds > 0, means, sds

    @cached_property
    def copula_factor(self) -> Matrix | None:
        """The lower Cholesky factor of `correlation`."""
        if self.correlation is None:
            return None
        try:
            return np.asarray(np.linalg.cholesky(self.correlation), dtype=float)
        except np.linalg.LinAlgError:
            raise InputError(
                "The inputs' correlations cannot all hold at once: their matrix is not positive "
                "definite. Weaken them, or drop an input that the others determine."
            ) from None

    @cached_property
    def bounds(self) -> Matrix:
        """The least and greatest value (2, d) of each column, infinite where there is none."""
        return np.array([marginal.support for marginal in self.marginals]).T

    @cached_property
    def range(self) -> Matrix:
        """`bounds`, with the one-in-a-million quantile where no bound can be reached."""
        tails = self.quantiles_at([1e-6, 1 - 1e-6])
        reachable = np.isfinite(self.bounds) & ~(self.scaling.logged & (self.bounds <= 0))
        return np.where(reachable, self.bounds, tails)

    @cached_property
    def discrete(self) -> Mask:
        return np.array([marginal.levels is not None for marginal in self.marginals])

    @cached_property
    def categorical(self) -> Mask:
        return np.array([marginal.labels is not None for marginal in self.marginals])

    @cached_property
    def scaling(self) -> Scaling:
        """Gives each column a mean of about 0 and a standard deviation of about 1."""
        logged = np.array([marginal.logarithmic for marginal in self.marginals])
        typical = self.typical(1024)
        typical[:, logged] = np.log(typical[:, logged])
        spread = np.where(np.ptp(typical, axis=0) > 0, typical.std(axis=0), 1.0)
        return Scaling(logged, typical.mean(axis=0), spread)

    def by_label(self) -> tuple[Integers, Integers]:
        """Each column, once for each of its labels; and that label's position, or -1 if none."""
        pairs = [
            (column, label)
            for column, marginal in enumerate(self.marginals)
            for label in (range(len(marginal.labels)) if marginal.labels else [-1])
        ]
        columns, labels = np.array(pairs).T
        return columns, labels

    def quantiles(self, probability: Matrix) -> Matrix:
        """Each column's own quantile function, whatever the correlation."""
        return self._by_input(np.clip(probability, TAIL, 1 - TAIL), "quantile")

    def quantiles_at(self, probabilities: ArrayLike) -> Matrix:
        """`quantiles` (k, d), at the same k probabilities in every column."""
        return self.quantiles(np.repeat(np.reshape(probabilities, (-1, 1)), self.dimension, axis=1))

    def typical(self, count: int) -> Matrix:
        """Evenly spaced quantiles (count, d), to average over each column by itself."""
        return self.quantiles_at((np.arange(count) + 0.5) / count)

    def probabilities(self, x: Matrix) -> Matrix:
        """Each column's own distribution function, whatever the correlation."""
        return np.clip(self._by_input(x, "cdf"), TAIL, 1 - TAIL)

    def from_unit_cube(self, u: Matrix) -> Matrix:
        """Points (n, d) that follow the joint distribution when `u` is uniform."""
        if self.copula_factor is not None:
            u = scipy.special.ndtr(
                scipy.special.ndtri(np.clip(u, TAIL, 1 - TAIL)) @ self.copula_factor.T
            )
        return self.quantiles(u)

    def sample(self, count: int, rng: np.random.Generator) -> Matrix:
        """Independent random points (count, d)."""
        return self.from_unit_cube(rng.random((count, self.dimension)))

    def sobol(self, count: int, seed: int) -> Matrix:
        """The first `count` points of a scrambled Sobol sequence."""
        engine = scipy.stats.qmc.Sobol(self.dimension, rng=seed)
        return self.from_unit_cube(engine.random_base2(max(count - 1, 0).bit_length())[:count])

    def nearest_valid(self, x: Matrix) -> Matrix:
        """Points moved into the inputs' range, and discrete columns onto their values."""
        x = np.clip(x, *self.range)
        for column, marginal in enumerate(self.marginals):
            if (levels := marginal.levels) is not None:
                x[:, column] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, x[:, column])]
        return x

    def values(self, point: Vector) -> dict[str, Any]:
        """One point by name, as the simulator receives it."""
        named: dict[str, Any] = {}
        for name, where in self.slices.items():
            marginal = self.marginals[where.start]
            if self.variables[name].size is None:
                named[name] = marginal.value(float(point[where.start]))
            else:
                named[name] = np.array([marginal.value(v) for v in point[where].tolist()])
        return named

    def _by_input(self, table: Matrix, method: str) -> Matrix:
        mapped = np.empty(table.shape)
        for name, where in self.slices.items():
            mapped[:, where] = getattr(self.variables[name], method)(table[:, where])
        return mapped


def _checked_pairs(correlation: Any) -> tuple[tuple[str, str, float], ...]:
    if not isinstance(correlation, Mapping):
        raise InputError('correlation must map pairs to numbers, as in {("a", "b"): 0.5}.')
    pairs: dict[tuple[str, ...], float] = {}
    for names, value in correlation.items():
        if not isinstance(names, tuple) or len(names) != 2 or names[0] == names[1]:
            raise InputError(f"correlation: {names!r} must be a pair of two inputs' names.")
        if not isinstance(value, int | float | np.number) or not -1 < value < 1:
            raise InputError(f"correlation of {names} must lie between -1 and 1, and is {value!r}.")
        if pairs.setdefault(tuple(sorted(map(str, names))), float(value)) != value:
            raise InputError(f"correlation of {names} is given twice, with different values.")
    return tuple((first, second, value) for (first, second), value in sorted(pairs.items()))


def _is_name(value: Any) -> bool:
    """Text, unless it is a number in quotes: ("1", "2") is more likely meant as a range."""
    return isinstance(value, str) and not re.fullmatch(r"[-+\d.,\s]*([eE][-+]?\d+)?", value)


def _as_distribution(given: Any) -> Distribution | MultivariateNormal:
    """Accepts one of ours, a pair (low, high), names, or a frozen one of `scipy.stats`."""
    if isinstance(given, Distribution | MultivariateNormal):
        return given
    if isinstance(given, tuple | list) and given and all(map(_is_name, given)):
        return Choice(given)
    if isinstance(given, tuple | list | np.ndarray) and len(given) == 2:
        return Uniform(*given)
    if hasattr(given, "cov") and hasattr(given, "dim"):
        return MultivariateNormal(given.mean, given.cov)
    if hasattr(given, "ppf") or hasattr(given, "icdf"):
        return from_scipy(given)
    raise InputError(
        f"{given!r} is not a distribution. Give a range (low, high), one such as "
        "Normal(mean, sd) or Choice(values), or a frozen one from scipy.stats."
    )
