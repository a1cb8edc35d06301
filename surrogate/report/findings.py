"""The statistics that `surrogate stats` prints, as plain data or as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from surrogate.analysis.estimate import Estimate
from surrogate.analysis.formula_statistics import FormulaStatistics
from surrogate.analysis.optimum import Optimum, optimum
from surrogate.analysis.statistics import Statistics
from surrogate.result import Result

MOST_ROWS = 20
MOST_VALUES = 6


@dataclass(frozen=True)
class Questions:
    """What to work out, beyond the mean, the standard deviation and the Sobol indices."""

    quantiles: Sequence[float] = (0.05, 0.5, 0.95)
    above: Sequence[float] = ()
    below: Sequence[float] = ()
    minimum: bool = False
    maximum: bool = False
    pairwise: bool = False
    grouped: bool = False


@dataclass(frozen=True, eq=False)
class Findings:
    """Indices are for the output as a whole; the other statistics are for each of its values."""

    statistics: Statistics
    mean: Any
    std: Any
    quantiles: dict[float, Any]
    above: dict[float, Any]
    below: dict[float, Any]
    optima: dict[str, Optimum]
    indices: dict[str, tuple[Estimate, Estimate]]
    pairs: dict[tuple[str, str], Estimate]

    @classmethod
    def of(cls, statistics: Statistics, asked: Questions) -> Findings:
        distribution = statistics.distribution
        quantiles = dict(zip(asked.quantiles, distribution.quantile(asked.quantiles), strict=True))
        above = {limit: distribution.probability(limit, None) for limit in asked.above}
        below = {limit: distribution.probability(None, limit) for limit in asked.below}
        signs = {"minimum": asked.minimum * 1, "maximum": asked.maximum * -1}
        optima = {kind: optimum(statistics.response, sign) for kind, sign in signs.items() if sign}
        names, first, total = (
            statistics.indices(grouped=True, overall=True) if asked.grouped else statistics.overall
        )
        indices = dict(zip(names, zip(first, total, strict=True), strict=True))
        pairs = {}
        if asked.pairwise:
            names, second = statistics.pairs(asked.grouped, overall=True)
            pairs = dict(zip(combinations(names, 2), second, strict=True))
        mean, std = statistics.mean(), statistics.std()
        return cls(statistics, mean, std, quantiles, above, below, optima, indices, pairs)

    def as_dict(self) -> dict[str, Any]:
        """For --json. Every statistic is an object of `value`, `low` and `high`."""
        statistics, output = self.statistics, self.statistics.response.output
        data = {
            "error": output.error,
            "shape": output.shape,
            "axes": {axis.name: axis.values for axis in output.axes},
            "condition": statistics.condition,
            "mean": _plain(self.mean),
            "std": _plain(self.std),
            "quantiles": [{"q": q} | _plain(found) for q, found in self.quantiles.items()],
            "above": [{"threshold": t} | _plain(found) for t, found in self.above.items()],
            "below": [{"threshold": t} | _plain(found) for t, found in self.below.items()],
            "sobol": {
                name: {"first": _plain(first), "total": _plain(total)}
                for name, (first, total) in self.indices.items()
            },
            "pairwise": [{"inputs": pair} | _plain(found) for pair, found in self.pairs.items()],
        }
        for kind, best in self.optima.items():
            data[kind] = _plain(best.value) | {
                key: getattr(best, key) for key in ("point", "index", "run", "evidence")
            }
        return data

    def rows(self) -> dict[str, Any]:
        """The statistics of each value, by name."""
        return {
            "mean": self.mean,
            "standard deviation": self.std,
            **{f"{100 * q:g}% quantile": found for q, found in self.quantiles.items()},
            **{f"chance above {limit:g}": found for limit, found in self.above.items()},
            **{f"chance below {limit:g}": found for limit, found in self.below.items()},
        }

    def __str__(self) -> str:
        statistics, size = self.statistics, self.statistics.response.size
        error = statistics.response.output.error
        parts = [f"{statistics.name}: model error {error:.2g}; 90% intervals in brackets"]
        if statistics.condition:
            parts.append(statistics.condition)
        for position in np.unique(np.linspace(0, size - 1, MOST_VALUES).round().astype(int)):
            index = np.unravel_index(position, statistics.response.output.shape)
            rows = [
                (label, _written(found[index] if index else found))
                for label, found in self.rows().items()
            ]
            parts.append((f"{statistics.label(int(position))}\n" if index else "") + _table(rows))
        if size > MOST_VALUES:
            parts.append(f"These are {MOST_VALUES} of {size:,} values. --json has them all.")
        for kind, best in self.optima.items():
            parts.append(f"  {kind}   {_written(best.value)}   {best.place}\n  {best.evidence}")
        if statistics.response.output.constant:
            return "\n\n".join(
                [*parts, "No variation was found, so the Sobol indices are undefined."]
            )
        ranked = sorted(self.indices.items(), key=lambda item: -max(item[1]))
        parts.append(
            _ranking(
                ("input", "first-order index", "total index"),
                [(name, *map(share, both)) for name, both in ranked],
            )
        )
        if self.pairs:
            pairs = sorted(self.pairs.items(), key=lambda item: -abs(item[1]))
            parts.append(
                _ranking(
                    ("pair", "second-order index"),
                    [(" and ".join(pair), share(found)) for pair, found in pairs],
                )
            )
        return "\n\n".join(parts)


@dataclass(frozen=True, eq=False)
class Chances:
    """The probabilities of events, by their formulas."""

    found: dict[str, Estimate]
    condition: str | None

    @classmethod
    def of(cls, result: Result, events: Sequence[str]) -> Chances:
        surrogate = result.surrogate
        formulas = FormulaStatistics(surrogate, surrogate.region.runs)
        condition = result.statistics(next(iter(surrogate.outputs))).condition
        return cls({event: formulas.probability(event) for event in events}, condition)

    def as_dict(self) -> dict[str, Any]:
        return {event: _plain(p) | {"condition": self.condition} for event, p in self.found.items()}

    def __str__(self) -> str:
        lines = [f"P({event}) = {chance!r}" for event, chance in self.found.items()]
        return "\n".join([*lines, self.condition] if self.condition else lines)


def share(index: Estimate) -> str:
    return f"{index:z.3f} [{index.low:z.3f}, {index.high:z.3f}]"


def _plain(found: Any) -> dict[str, Any]:
    return {"value": np.asarray(found), "low": found.low, "high": found.high}


def _written(found: Estimate) -> str:
    return "{} [{}, {}]".format(*found.rounded())


def _ranking(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    more = f"\n  and {len(rows) - MOST_ROWS:,} smaller, which --json lists" * (
        len(rows) > MOST_ROWS
    )
    return _table([header, *rows[:MOST_ROWS]]) + more


def _table(rows: Sequence[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        f"  {'   '.join(map(str.ljust, row, widths, strict=True))}".rstrip() for row in rows
    )
