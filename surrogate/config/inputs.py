"""The [inputs] and [correlation] of a study file."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from surrogate.config.document import at, construct, parse_toml, with_known_keys
from surrogate.errors import InputError, check_limit, nearest_name, quoted, suggestion
from surrogate.inputs import (
    Choice,
    Distribution,
    LogNormal,
    LogUniform,
    MultivariateNormal,
    Normal,
    ScipyDistribution,
    TruncatedNormal,
    Uniform,
)
from surrogate.inputs.distributions import MOST_COLUMNS
from surrogate.inputs.scipy_family import parameter_names, scipy_families
from surrogate.tables.spelling import readings

Variable = Distribution | MultivariateNormal

KINDS: dict[str, Callable[..., Variable]] = {
    "uniform": Uniform,
    "normal": Normal,
    "gaussian": Normal,
    "log-normal": LogNormal,
    "log-uniform": LogUniform,
    "truncated-normal": TruncatedNormal,
    "choice": Choice,
    "categorical": Choice,
    "multivariate-normal": MultivariateNormal,
}
_BY_LETTERS = {name.replace("-", ""): kind for name, kind in KINDS.items()}


def variables_in(table: Mapping[str, Any]) -> dict[str, Variable]:
    check_limit("[inputs]", len(table), MOST_COLUMNS, "inputs")
    variables = {}
    for name, written in table.items():
        with at(f"input {quoted(name)}"):
            variables[name] = _variable(written)
    return variables


def _variable(written: Any) -> Variable:
    if isinstance(written, list):
        if written and all(isinstance(v, str) and not readings(v) for v in written):
            return Choice(written)
        if len(written) == 2:
            return Uniform(*written)
    if not isinstance(written, dict):
        raise InputError(
            f"{quoted(written)} is not a distribution. Write a range [1, 2], a set "
            '{ values = [1, 2, 3] }, or { distribution = "normal", mean = 0, sd = 1 }.'
        )
    table = {key.lower() if key.lower() == "distribution" else key: v for key, v in written.items()}
    name = table.pop("distribution", None) or _implied_kind(written)
    if not isinstance(name, str):
        raise InputError(f'distribution must be a name such as "normal", and is {quoted(name)}.')
    if kind := _BY_LETTERS.get(re.sub("[-_ ]", "", name.lower())):
        return construct(kind, table)
    return _from_scipy(name.lower().removeprefix("scipy.").removeprefix("stats."), table)


def _implied_kind(table: Mapping[str, Any]) -> str:
    keys = {key.lower() for key in table}
    for key in keys:
        if nearest_name(key[:100], ["distribution"]) or key == "dist":
            hint = suggestion(key[:100], ["distribution"])
            raise InputError(f"there is no key {quoted(key)}. {hint}")
    if "values" in keys:
        return "choice"
    if keys & {"low", "high"} and not keys & {"mean", "sd"}:
        return "uniform"
    raise InputError(f'"distribution" is missing. Choose from: {", ".join(KINDS)}.')


def _from_scipy(name: str, table: Mapping[str, Any]) -> Distribution:
    families = scipy_families()
    if name not in families:
        hint = suggestion(name[:100], [*KINDS, *families])
        raise InputError(f"there is no distribution {quoted(name)}. {hint}")
    parameters = with_known_keys(table, [*parameter_names(families[name]), "size", "unit"])
    size, unit = parameters.pop("size", None), parameters.pop("unit", "")
    for key, value in parameters.items():
        if type(value) not in (int, float):
            raise InputError(f"{key} must be a number, and is {quoted(value)}.")
    numbers = {key: float(value) for key, value in parameters.items()}
    return ScipyDistribution(name, numbers, size=size, unit=unit)


def pairs_in(written: Any) -> dict[tuple[str, str], Any]:
    """From `a.b = 0.5` in a table, or from a list of ["a", "b", 0.5]."""
    triples = written
    if isinstance(written, dict):
        triples = []
        for first, others in written.items():
            if isinstance(others, dict):
                triples += [[first, second, value] for second, value in others.items()]
            else:
                triples.append([*map(str.strip, first.split(",")), others])
    pairs: dict[tuple[str, str], Any] = {}
    for triple in triples if isinstance(triples, list) else [triples]:
        match triple:
            case [str(first), str(second), value]:
                if pairs.setdefault((first, second), value) is not value:
                    raise InputError(f'correlation of "{first}" and "{second}" is given twice.')
            case _:
                raise InputError(
                    f"{quoted(triple)} is not a correlation. Under [correlation], write two "
                    "inputs and a number: length.load = 0.5."
                )
    return pairs


def variables_typed(options: Iterable[str]) -> dict[str, Variable | None]:
    """From a command's options: each a name, or a line of [inputs] such as "length=[1, 2]"."""
    variables: dict[str, Variable | None] = {}
    for option in options:
        name, equals, written = map(str.strip, option.partition("="))
        variables[name] = None
        if equals:
            value = parse_toml(f"input = {written}", f"--input {name}")["input"]
            variables |= variables_in({name: value})
    return variables
