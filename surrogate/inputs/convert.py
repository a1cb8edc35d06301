"""From what a user writes for an input to its distribution."""

from typing import Any

import numpy as np

from surrogate.errors import InputError
from surrogate.inputs.distributions import (
    Choice,
    Distribution,
    Normal,
    Tabulated,
    Uniform,
)
from surrogate.inputs.multivariate import MultivariateNormal
from surrogate.inputs.scipy_family import ScipyDistribution, parameter_names


def as_distribution(given: Any) -> Distribution | MultivariateNormal:
    """Accepts one of ours, a pair (low, high), or a frozen distribution of `scipy.stats`."""
    if isinstance(given, Distribution | MultivariateNormal):
        return given
    if isinstance(given, tuple | list | np.ndarray) and len(given) == 2:
        return Uniform(*given)
    if hasattr(given, "cov") and hasattr(given, "dim"):
        return MultivariateNormal(given.mean, given.cov)
    if hasattr(given, "ppf") or hasattr(given, "icdf"):
        return _from_scipy(given)
    raise InputError(
        f"{given!r} is not a distribution. Give a range (low, high), one such as "
        "Normal(mean, sd) or Choice(values), or a frozen one from scipy.stats."
    )


def _from_scipy(given: Any) -> Distribution:
    from scipy import stats

    family: Any = getattr(given, "dist", given)
    name = getattr(family, "name", "")
    if hasattr(family, "xk"):
        return Choice(family.xk + getattr(given, "kwds", {}).get("loc", 0), family.pk)
    if type(getattr(stats, name, None)) is not type(family):
        # A user's own class cannot be stored, but its quantiles can.
        cumulative = stats.norm.cdf(np.linspace(-6, 6, 2001))
        values = (given.ppf if hasattr(given, "ppf") else given.icdf)(cumulative)
        return Tabulated(values, [0, *cumulative[1:-1], 1])
    if family is given:
        raise InputError(f"scipy.stats.{name} needs its parameters: write stats.{name}(...).")
    parameters = dict(zip(parameter_names(family), given.args, strict=False)) | given.kwds
    if any(np.ndim(value) for value in parameters.values()):
        raise InputError(f"The parameters of {name} must be single numbers.")
    parameters = {key: float(value) for key, value in parameters.items()}
    if name == "uniform":
        return Uniform(*given.support())
    if name == "norm":
        return Normal(parameters.get("loc", 0), parameters.get("scale", 1))
    return ScipyDistribution(name, parameters)
