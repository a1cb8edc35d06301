"""Any family of `scipy.stats`, kept by its name so that a store can hold it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from surrogate.arrays import Array, Vector
from surrogate.errors import InputError, suggestion
from surrogate.inputs.distributions import Distribution, Normal, Uniform
from surrogate.inputs.scipy_tables import choice_of, lattice_table, quantile_table


def scipy_families() -> dict[str, Any]:
    kinds = scipy.stats.rv_continuous | scipy.stats.rv_discrete
    return {name: family for name, family in vars(scipy.stats).items() if isinstance(family, kinds)}


def parameter_names(family: Any) -> list[str]:
    """In the order in which scipy takes them."""
    return [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]


@dataclass(frozen=True)
class ScipyDistribution(Distribution):
    """A family of `scipy.stats`, by name, with its parameters by name."""

    family: str
    parameters: Mapping[str, float]

    def _check(self) -> None:
        self._set("parameters", dict(sorted(self.parameters.items())))
        if np.isnan(self._frozen.support()).any():
            raise InputError(f"{self.parameters} are not possible for {self.family}.")
        if self._discrete:
            self._table  # noqa: B018 - refuses one that is too wide before any run

    @cached_property
    def _frozen(self) -> Any:
        families = scipy_families()
        if self.family not in families:
            hint = suggestion(self.family, families)
            raise InputError(f'scipy.stats has no distribution "{self.family}". {hint}')
        try:
            return families[self.family](**self.parameters)
        except TypeError, ValueError:
            raise InputError(
                f"{self.family} takes numbers for {families[self.family].shapes or 'no shape'} "
                f"and optionally loc and scale, and was given {self.parameters}."
            ) from None

    @property
    def _discrete(self) -> bool:
        return hasattr(self._frozen.dist, "pmf")

    @cached_property
    def _unshifted(self) -> tuple[Any, float]:
        """Once shifted, scipy finds no probability at 4.1, since 4.1 - 0.1 is not quite 4."""
        shapes = dict(self.parameters)
        shift = shapes.pop("loc", 0)
        return self._frozen.dist(**shapes), shift

    @cached_property
    def _table(self) -> Distribution | None:
        """Where scipy would search for each quantile, which statistics need by the million."""
        if not type(self._frozen.dist)._ppf.__qualname__.startswith("rv_"):
            return None
        return lattice_table(*self._unshifted) if self._discrete else quantile_table(self._frozen)

    @property
    def support(self) -> tuple[float, float]:
        low, high = self._frozen.support()
        return float(low), float(high)

    @property
    def logarithmic(self) -> bool:
        families = ("lognorm", "loguniform", "reciprocal")
        return self.family in families and not self.parameters.get("loc")

    @cached_property
    def levels(self) -> Vector | None:
        if not self._discrete:
            return None
        if self._table:
            return self._table.levels
        return np.unique(self.quantile(scipy.special.ndtr(np.linspace(-7, 7, 20_001))))

    def quantile(self, probability: Array) -> Array:
        if self._table:
            return self._table.quantile(probability)
        return np.asarray(np.clip(self._frozen.ppf(probability), *self.support), dtype=float)

    def cdf(self, x: Array) -> Array:
        if not self._discrete:
            return np.asarray(self._frozen.cdf(x))
        if self._table:
            return self._table.cdf(x)
        unshifted, shift = self._unshifted
        count = np.round(x - shift)
        return np.asarray(unshifted.cdf(count) - unshifted.pmf(count) / 2)

    def value(self, number: float) -> Any:
        return int(number) if self._discrete and number.is_integer() else number


def from_scipy(given: Any) -> Distribution:
    """A distribution of scipy's old or new kind, as one of ours where there is one."""
    family: Any = getattr(given, "dist", given)
    name = getattr(family, "name", type(given).__name__)
    named = type(getattr(scipy.stats, name, None)) is type(family)
    if isinstance(given, type) or (family is given and (named or getattr(family, "shapes", None))):
        name = name if named else getattr(given, "__name__", type(given).__name__)
        raise InputError(f"{name} needs its parameters: write {name}(...).")
    support = given.support() if hasattr(given, "support") else ()
    if np.ndim(support) > 1:
        raise InputError(f"The parameters of {name} must be single numbers.")
    if np.isnan(support).any():
        raise InputError(f"These parameters are not possible for {name}.")
    parameters = {}
    if family is not given:
        parameters = dict(zip(parameter_names(family), given.args, strict=False)) | given.kwds
    if isinstance(given, scipy.stats.Binomial):
        return from_scipy(scipy.stats.binom(given.n, given.p))
    usual = getattr(family, "parameterization", "S1") == "S1"  # of levy_stable
    if named and usual and not any(np.ndim(value) for value in parameters.values()):
        return _named(name, {key: float(value) for key, value in parameters.items()}, support)
    if isinstance(family, scipy.stats.rv_discrete):
        shift = parameters.pop("loc", 0)
        if hasattr(family, "xk"):
            return choice_of(family.xk + shift, family.pk)
        return lattice_table(family(**parameters), shift)
    # scipy does not export this base class, and gives continuous distributions a `pmf` too.
    if "DiscreteDistribution" in (base.__name__ for base in type(given).__mro__):
        return lattice_table(given)
    return quantile_table(given)


def _named(name: str, parameters: dict[str, float], support: Any) -> Distribution:
    if name == "uniform":
        return Uniform(*support)
    if name == "norm":
        return Normal(parameters.get("loc", 0), parameters.get("scale", 1))
    return ScipyDistribution(name, parameters)
