"""Every statistic of one output. The samples that several of them need are drawn once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from surrogate.analysis.distribution import OutputDistribution
from surrogate.analysis.estimate import Estimate
from surrogate.analysis.model_error import ModelError
from surrogate.analysis.moments import Moments
from surrogate.analysis.pick_freeze import Group
from surrogate.analysis.response import Response
from surrogate.analysis.sensitivity import Sensitivity
from surrogate.arrays import Integers
from surrogate.errors import InputError
from surrogate.runs import Axis

if TYPE_CHECKING:
    import xarray

MOST_PAIRED = 12


class FailureRegionWarning(UserWarning):
    """A statistic leaves out the part of the inputs' range where the simulator fails."""


class Indices(NamedTuple):
    """Estimates of shape (inputs, ...), with a name for each input."""

    names: list[str]
    first: Any
    total: Any


@dataclass(frozen=True, eq=False)
class Statistics:
    name: str
    response: Response

    @cached_property
    def error(self) -> ModelError:
        return ModelError.sampled(self.response)

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.response)

    @cached_property
    def distribution(self) -> OutputDistribution:
        return OutputDistribution(self.response)

    def mean(self) -> Any:
        return self.moments.mean(self.error)

    def std(self) -> Any:
        return self.moments.std(self.error)

    def indices(
        self, grouped: bool = False, overall: bool = False, accuracy: float | None = None
    ) -> Indices:
        if accuracy is not None and not (isinstance(accuracy, int | float) and 0 < accuracy < 1):
            raise InputError(
                f"accuracy must lie between 0 and 1, as 0.001 does, and is {accuracy!r}."
            )
        groups = self._groups(grouped)
        sensitivity = Sensitivity(self.response, self.error, overall, accuracy)
        return Indices(list(groups), *sensitivity.indices(list(groups.values())))

    def pairs(self, grouped: bool = False, overall: bool = False) -> tuple[list[str], Any]:
        """Some inputs, and the second-order index of each of their `combinations`.

        Of many inputs it takes those with the greatest total indices, which bound the pairs' own.
        """
        groups = self._groups(grouped)
        names = list(groups)
        if len(names) < 2:
            raise InputError("Pairwise indices need two inputs or more, and there is one.")
        if len(names) > MOST_PAIRED:
            total = (self.indices(grouped, overall=True) if grouped else self.overall).total
            names = [names[i] for i in np.sort(np.argsort(-total)[:MOST_PAIRED])]
        pairs = [(groups[one], groups[other]) for one, other in combinations(names, 2)]
        return names, Sensitivity(self.response, self.error, overall).pairwise(pairs)

    def sobol(
        self, grouped: bool = False, overall: bool = False, accuracy: float | None = None
    ) -> xarray.Dataset:
        """`first` and `total`, with `first_low`, `first_high` and so on, along `input`."""
        names, first, total = self.indices(grouped, overall, accuracy)
        found = _with_bounds("first", first) | _with_bounds("total", total)
        return self._dataset(found, {"input": names}, overall)

    def pairwise(self, grouped: bool = False, overall: bool = False) -> xarray.Dataset:
        """`second`, `second_low` and `second_high` along `input` and `other`: a symmetric table."""
        names, second = self.pairs(grouped, overall)
        rows, columns = np.triu_indices(len(names), 1)
        tables = {}
        for name, values in _with_bounds("second", second).items():
            tables[name] = np.full((len(names), len(names), *values.shape[1:]), np.nan)
            tables[name][rows, columns] = tables[name][columns, rows] = values
        return self._dataset(tables, {"input": names, "other": names}, overall)

    @cached_property
    def overall(self) -> Indices:
        """One index for each column, for the output as a whole."""
        return self.indices(overall=True)

    @property
    def ranking(self) -> Integers:
        """The columns, most influential first."""
        return np.argsort(-np.maximum(self.overall.first, self.overall.total), kind="stable")

    def ranked(self, count: int | None = None) -> Indices:
        """The overall indices of the `count` most influential columns, in that order."""
        (names, first, total), order = self.overall, self.ranking[:count]
        return Indices([names[column] for column in order], first[order], total[order])

    def leading(self, count: int) -> list[tuple[str, Estimate, Estimate]]:
        """`ranked`, as rows."""
        return list(zip(*self.ranked(count), strict=True))

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The output's own axes, or made-up names where it came without."""
        output = self.response.output
        return output.axes or tuple(Axis(f"{self.name}_{i}") for i in range(len(output.shape)))

    def label(self, position: int, written: Callable[[str], str] = str) -> str:
        """A name for one of the output's values: "y", "y at time = 2.5" or "y[3]"."""
        name, shape = written(self.name), self.response.output.shape
        index = np.unravel_index(position, shape)
        places = [
            f"{written(axis.name)} = {axis.values[i]:.5g}"
            for axis, i in zip(self.axes, index, strict=True)
            if axis.values is not None
        ]
        if len(places) < len(shape):
            return f"{name}[{', '.join(map(str, index))}]"
        return f"{name} at {', '.join(places)}" if places else name

    @property
    def most_variable(self) -> int:
        """The position of the value that stands for an array output where only one can be shown."""
        return int(np.argmax(np.asarray(self.std())))

    @property
    def condition(self) -> str | None:
        """What the statistics are conditional on, if anything."""
        if (failures := self.response.failures) is None:
            return None
        return (
            f"{failures.sentence} The statistics leave out that region, which "
            f"holds {100 * failures.share:.2g}% of the inputs' distribution."
        )

    def _groups(self, grouped: bool) -> dict[str, Group]:
        inputs = self.response.inputs
        if grouped:
            return {name: tuple(range(s.start, s.stop)) for name, s in inputs.slices.items()}
        return {name: (column,) for column, name in enumerate(inputs.columns)}

    def _dataset(
        self, tables: dict[str, Any], coordinates: dict[str, Any], overall: bool
    ) -> xarray.Dataset:
        import xarray

        dimensions = list(coordinates)
        for axis in () if overall else self.axes:
            name = f"{axis.name}_axis" if axis.name in (*dimensions, *tables) else axis.name
            dimensions.append(name)
            if axis.values is not None:
                coordinates[name] = axis.values
        notes = {"output": self.name} | ({"condition": self.condition} if self.condition else {})
        variables = {name: (dimensions, table) for name, table in tables.items()}
        return xarray.Dataset(variables, coordinates, notes)


def _with_bounds(name: str, estimates: Any) -> dict[str, Any]:
    return {
        name: np.asarray(estimates),
        f"{name}_low": estimates.low,
        f"{name}_high": estimates.high,
    }
