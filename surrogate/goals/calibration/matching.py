"""From the user's tables to measurements of the simulator's outputs, or a refusal by its place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from surrogate.arrays import Array, Integers, Matrix, Vector
from surrogate.errors import InputError, check_limit, listed, quoted, suggestion
from surrogate.goals.calibration.interpolation import Stencil, reading_matrix, stencil
from surrogate.goals.calibration.measurements import MOST_EXPERIMENTS, MOST_VALUES, MeasuredTable
from surrogate.goals.calibration.observed import Observed, Series
from surrogate.goals.calibration.roles import ColumnRoles, axis_named, is_time, named, output_axes
from surrogate.goals.calibration.stated_noise import RELATIVE, Stated, column_in, share_in
from surrogate.inputs import Inputs
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Axis, Runs
from surrogate.simulators.returned import BARE_OUTPUT
from surrogate.tables.column import Column

_ROUNDING = 1e-6  # of an axis's length, by which a printed coordinate may pass its end


def settings_in(tables: Sequence[MeasuredTable], inputs: Inputs) -> Matrix:
    """(experiments, d), with NaN for the inputs that are not fixed. It needs no run."""
    found, names = [], list[set[str]]()
    for table in tables:
        columns = {}
        for heading, column in table.columns.items():
            if name := named(heading, inputs.variables):
                columns[name] = column
            else:
                column.numbers()
            columns |= _settings_along(column, inputs)
        names.append(set(columns))
        if lacking := names[0] ^ names[-1]:
            raise InputError(f"{table.place}: every experiment must set {listed(sorted(lacking))}.")
        rows = {name: _setting(name, column, inputs) for name, column in columns.items()}
        count = max(map(len, rows.values()), default=1)
        found.append(np.full((count, inputs.dimension), np.nan))
        for name, values in rows.items():
            found[-1][:, inputs.slices[name]] = values[np.arange(count) % len(values)]
    settings = np.vstack(found)
    settings = settings[~np.isnan(settings[:, ~np.isnan(settings).all(axis=0)]).any(axis=1)]
    return np.asarray(settings[equal_rows(settings)[0]])


def observed_in(
    tables: Sequence[MeasuredTable], noise: Stated | dict[str, Stated], inputs: Inputs, runs: Runs
) -> Observed:
    axes = output_axes(runs)
    stated: dict[str, Stated] = dict.fromkeys(axes, None if isinstance(noise, dict) else noise)
    for heading, own in noise.items() if isinstance(noise, dict) else ():
        if (name := named(heading, axes)) is None:
            raise InputError(f"noise: {quoted(heading)} is no output. {suggestion(heading, axes)}")
        stated[name] = own
    noise_columns, parts = set(filter(None, map(column_in, stated.values()))), []
    for table in tables:
        roles = ColumnRoles.of(table, inputs, axes, noise_columns)
        for name in roles.measured:
            part = _Measured(name, roles, inputs, axes[name], runs.outputs[name].shape[1:])
            parts.append((part.series(stated[name]), part.settings))
    settings = np.vstack([own for _, own in parts])
    check_limit("The data", len(settings), MOST_VALUES, "values", "Thin or average them.")
    first, experiment = equal_rows(settings)
    check_limit("The data", len(first), MOST_EXPERIMENTS, "settings of the inputs", "Bin them.")
    by_name: dict[str, list[Series]] = {}
    for series, _ in parts:
        own_rows, experiment = np.split(experiment, [len(series.values)])
        by_name.setdefault(series.name, []).append(replace(series, experiment=own_rows))
    return Observed(tuple(map(_joined, by_name.values())), settings[first])


def _joined(parts: list[Series]) -> Series:
    """One output's measurements from several tables."""
    fields = ("values", "sd", "experiment", "coordinates")
    whole = {name: np.concatenate([getattr(part, name) for part in parts]) for name in fields}
    if len(set(np.isnan(whole["sd"]))) > 1:
        raise InputError(f"Give uncertainties of {quoted(parts[0].name)} in every table, or none.")
    reading = scipy.sparse.vstack([part.reading for part in parts], format="csr")
    return replace(parts[0], reading=reading, **whole)  # type: ignore[arg-type]


def _settings_along(column: Column, inputs: Inputs) -> dict[str, Column]:
    """The dimensions of an array that are inputs."""
    return {
        name: Column(axis.name, axis.values, replace(column.origin, rows=None))
        for axis in column.axes
        if axis.values is not None and (name := named(axis.name, inputs.variables))
    }


def _setting(name: str, column: Column, inputs: Inputs) -> Matrix:
    """(rows, the input's size), with NaN in gaps."""
    where = inputs.slices[name]
    marginal, size = inputs.marginals[where.start], where.stop - where.start
    values = column.positions(marginal.labels) if marginal.labels else column.numbers()
    if not values.size or (size > 1 and values.shape[-1:] != (size,)):
        raise InputError(f"{column.where()} must have {size:,} value{'s' * (size > 1)} in a row.")
    low, high = inputs.bounds[:, where.start]
    wrong = (values < low) | (values > high) | np.isinf(values)
    if marginal.levels is not None:
        wrong = ~np.isin(values, marginal.levels) & ~np.isnan(values)
    if wrong.any() or np.isnan(values).all():
        fault = f"is not a value of the input, which is {marginal!r}. Widen it, or mend the data."
        fault += f" If it is the output of that name, call it {name}_output." * (
            name == BARE_OUTPUT
        )
        raise column.refusal(int(wrong.argmax()), fault)
    if inputs.correlated[where].any():
        raise InputError(f"{column.where()} fixes an input with correlations. Remove them.")
    return values.reshape(-1, size)


@dataclass(frozen=True, eq=False)
class _Measured:
    """One table's measurements of the output `name`, which has these `axes` and this `shape`."""

    name: str
    roles: ColumnRoles
    inputs: Inputs
    axes: tuple[Axis, ...]
    shape: tuple[int, ...]

    @property
    def column(self) -> Column:
        return self.roles.measured[self.name]

    @cached_property
    def present(self) -> Integers:
        """The cells that are no gaps."""
        values = self.column.numbers().ravel()
        if np.isinf(values).any():
            raise self.column.refusal(int(np.isinf(values).argmax()), "is not a finite number.")
        if np.isnan(values).all():
            raise InputError(f"{self.column.where()} has no values. Give some, or remove it.")
        return np.flatnonzero(~np.isnan(values))

    @cached_property
    def own_axes(self) -> dict[int, Axis]:
        """The data's named dimensions."""
        return dict(enumerate(self.column.axes, self.column.cells.ndim - len(self.column.axes)))

    def series(self, stated: Stated) -> Series:
        count, found = len(self.present), self._coordinates()
        stencils = [
            self._stencil(axis, length, *found[i])
            for i, (axis, length) in enumerate(zip(self.axes, self.shape, strict=True))
        ]
        sd = self._sd(stated)
        places = np.reshape([found[i][0] for i in range(len(self.axes))], (-1, count)).T
        return Series(
            self.name,
            self.column.numbers().ravel()[self.present],
            sd[self.present],
            isinstance(stated, str) and not column_in(stated),
            np.zeros(count, dtype=np.int64),
            tuple(axis.name for axis in self.axes),
            places,
            reading_matrix(stencils, self.shape, count),
        )

    @cached_property
    def settings(self) -> Matrix:
        """(measurements, d)."""
        return np.asarray(self._all_settings[self.present])

    @cached_property
    def _all_settings(self) -> Matrix:
        settings = np.full((self.column.cells.size, self.inputs.dimension), np.nan)
        along = {named(axis.name, self.inputs.variables): i for i, axis in self.own_axes.items()}
        columns = self.roles.settings | _settings_along(self.column, self.inputs)
        for name, column in columns.items():
            values = _setting(name, column, self.inputs)
            cells = self._spread(column, len(values), along.get(name, 0))
            if (gaps := np.isnan(values[cells[self.present]]).any(axis=1)).any():
                cell = int(cells[self.present][gaps.argmax()]) * values.shape[1]
                raise column.refusal(cell, "leaves a measurement without its setting.")
            settings[:, self.inputs.slices[name]] = values[cells]
        return settings

    def _spread(self, column: Column, count: int, dimension: int = 0) -> Integers:
        """For each of the data's cells, which of `count` values beside them goes with it."""
        shape = self.column.cells.shape
        if count in (1, self.column.cells.size):
            return np.arange(self.column.cells.size) % count
        if shape[dimension : dimension + 1] != (count,):
            raise InputError(
                f"{column.where()} has {count:,} values, where {quoted(self.column.name)} has "
                f"{' by '.join(f'{n:,}' for n in shape) or 1}. Give one for each."
            )
        return np.asarray(np.indices(shape)[dimension].ravel())

    def _coordinates(self) -> dict[int, tuple[Vector, Column | None, Integers]]:
        """For each of the output's axes: the measurements' coordinates, and their column and cells.

        With no column, they are the output's own, and the last are positions along the axis.
        """
        names, found = [axis.name for axis in self.axes], {}
        free = [
            dimension
            for dimension in range(self.column.cells.ndim)
            if not named(self.own_axes.get(dimension, Axis("")).name, self.inputs.variables)
        ]
        dimensions = {
            names.index(name): dimension
            for dimension, axis in self.own_axes.items()
            if (name := axis_named(axis.name, names))
        }
        for column in self.roles.others.values():
            if (name := axis_named(column.name, names)) and names.index(name) not in dimensions:
                # Beside a field, a list of coordinates is for that axis of it.
                whole = self.column.cells.ndim == len(names) and self.column.origin.rows is None
                dimension = names.index(name) if whole else 0
                found[names.index(name)] = self._along(column, dimension)
                free = [each for each in free if each != dimension]
        free = [each for each in free if each not in dimensions.values()]
        rest = [i for i in range(len(names)) if i not in found and i not in dimensions]
        if len(rest) > len(free):
            raise self._wrong_length(rest[0], 1)
        dimensions |= zip(rest, free[len(free) - len(rest) :], strict=True)
        return found | {i: self._by_dimension(i, each) for i, each in dimensions.items()}

    def _along(self, column: Column, dimension: int) -> tuple[Vector, Column, Integers]:
        cells = self._spread(column, column.cells.size, dimension)[self.present]
        return column.numbers().ravel()[cells], column, cells

    def _by_dimension(self, i: int, dimension: int) -> tuple[Vector, Column | None, Integers]:
        own, grid = self.own_axes.get(dimension, Axis("")), self.axes[i].values
        if own.values is not None and grid is not None:
            origin = replace(self.column.origin, rows=None)
            return self._along(Column(own.name, own.values, origin), dimension)
        shape = self.column.cells.shape
        positions, lengths = np.indices(shape)[dimension].ravel(), {shape[dimension]}
        if len(shape) == 1 and shape != self.shape[i : i + 1]:  # one experiment below another
            experiment = equal_rows(self._all_settings)[1]
            for number in range(experiment.max() + 1):
                positions[experiment == number] = np.arange(np.sum(experiment == number))
            lengths = set(np.bincount(experiment).tolist())
        for length in lengths - {self.shape[i]}:
            raise self._wrong_length(i, length)
        positions = positions[self.present]
        if grid is not None:
            return grid[positions], None, positions
        clocks = [c for c in self.roles.others.values() if is_time(c.name) and len(shape) == 1]
        shown = self._along(clocks[0], 0)[0] if clocks else positions.astype(float)
        return np.where(np.isnan(shown), positions, shown), None, positions

    def _wrong_length(self, i: int, length: int) -> InputError:
        axis = self.axes[i]
        way_out = f"Give one for each, or add a column {quoted(axis.name)} with their coordinates."
        if axis.values is None:
            way_out = (
                "Give one for each, with gaps where there is none. Or have the simulator return "
                "its coordinates, as an xarray DataArray does, to be read at the data's own."
            )
        return InputError(
            f"{self.column.where()} has {length:,} value{'s' * (length != 1)}, where the simulator "
            f"gives {self.shape[i]:,} along {quoted(axis.name)}. {way_out}"
        )

    def _stencil(
        self, axis: Axis, length: int, at: Vector, column: Column | None, cells: Integers
    ) -> Stencil:
        if column is None:
            return cells[:, None], np.ones((len(cells), 1))
        grid = np.arange(length, dtype=float) if axis.values is None else axis.values
        low, high, slack = grid.min(), grid.max(), _ROUNDING * np.ptp(grid)
        if (beyond := ~((at >= low - slack) & (at <= high + slack))).any():
            raise column.refusal(
                int(cells[beyond.argmax()]),
                f"is not within the simulator's {quoted(axis.name)}, which runs from {low:g} to "
                f"{high:g}. Remove such rows, or check the unit.",
            )
        return stencil(grid, at.clip(low, high))

    def _sd(self, stated: Stated) -> Array:
        """For each of the data's cells."""
        size, column = self.column.cells.size, self.roles.uncertainties.get(self.name)
        if heading := column_in(stated):
            if (name := named(heading, self.roles.others)) is None:
                raise InputError(
                    f"noise is {quoted(heading)}, which is no column of the data. Give a column's "
                    f'name, a number, a share such as "2%", or "{RELATIVE}".'
                )
            column = self.roles.others[name]
        elif isinstance(stated, str):
            return np.full(size, share_in(stated) or np.nan)
        elif stated is not None:
            column = Column("noise", stated, replace(self.column.origin, rows=None))
        if column is None:
            return np.full(size, np.nan)
        cells = self._spread(column, column.cells.size, self._last_if_it_fits(column))
        sd = column.numbers().ravel()[cells]
        if (wrong := ~((sd > 0) & np.isfinite(sd))[self.present]).any():
            cell = int(cells[self.present][wrong.argmax()])
            raise column.refusal(cell, "is no standard deviation. It must be a number above 0.")
        return sd

    def _last_if_it_fits(self, column: Column) -> int:
        """Uncertainties go along the last dimension, as numpy has it, unless they are by row."""
        shape = self.column.cells.shape
        by_row = column.origin.rows is not None or shape[-1:] != (column.cells.size,)
        return 0 if by_row else len(shape) - 1
