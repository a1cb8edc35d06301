"""What each column of the data is: a measurement, its uncertainty, a coordinate or a setting."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from surrogate.errors import InputError, quoted, suggestion
from surrogate.goals.calibration.measurements import MeasuredTable
from surrogate.inputs import Inputs
from surrogate.runs import Axis, Runs, counting_axes
from surrogate.tables.column import Column
from surrogate.tables.datasets import TIME_NAMES
from surrogate.tables.spelling import key, name_and_unit
from surrogate.tables.table import check_unit

_DOUBT = r"(?:sd|std|stdev|stddev|std dev|sigma|σ|err|error|unc|uncertainty|noise)"
_UNCERTAINTY = re.compile(rf"(?:(.+)[ .])?{_DOUBT}|{_DOUBT}[ .](.+)")


def named(name: str, known: Iterable[str]) -> str | None:
    """The one of `known` that is spelled so, or else so but for case, spacing and a unit."""
    if name in (options := list(known)):
        return name
    near = [option for option in options if _bare(option) == _bare(name)]
    return near[0] if len(near) == 1 else None


def axis_named(name: str, axes: Iterable[str]) -> str | None:
    """As `named`, but "t" and "time" are one, and either stands for a Series' nameless index."""
    axes = list(axes)
    timed = [axis for axis in axes if is_time(name) and (is_time(axis) or axis == "index")]
    return named(name, axes) or (timed[0] if len(timed) == 1 else None)


def is_time(name: str) -> bool:
    return name_and_unit(name)[0] in TIME_NAMES


def _bare(name: str) -> str:
    bare = name_and_unit(name)[0]
    return bare if len(bare) == 1 else key(bare)  # T is not t


def output_axes(runs: Runs) -> dict[str, tuple[Axis, ...]]:
    """Of each output. One that only lists the times, the same in every run, is the others' axis."""
    clocks = {}
    for name, values in runs.outputs.items():
        if is_time(name) and values.ndim == 2:
            times = values[runs.done]
            if np.all(times == times[0]) and np.all(np.diff(times[0]) > 0):
                clocks[name] = Axis(name, times[0])
    found = {}
    for name, values in runs.outputs.items():
        if name not in clocks:
            fitting = [c for c in clocks.values() if np.shape(c.values) == values.shape[1:]]  # type: ignore[arg-type]
            found[name] = (
                runs.axes.get(name) or tuple(fitting[:1]) or counting_axes(name, values.ndim - 1)
            )
    return found


@dataclass(frozen=True, eq=False)
class ColumnRoles:
    """One table's columns, by the name of the output or the input that each is of."""

    measured: dict[str, Column]
    uncertainties: dict[str, Column]
    settings: dict[str, Column]
    others: dict[str, Column]  # coordinates, and uncertainties that `noise` names

    @classmethod
    def of(
        cls,
        table: MeasuredTable,
        inputs: Inputs,
        axes: dict[str, tuple[Axis, ...]],
        noise_columns: Collection[str],
    ) -> ColumnRoles:
        roles, spare = cls({}, {}, {}, {}), []
        for heading, column in table.columns.items():
            if (name := named(heading, [*axes, *inputs.variables])) is None:
                spare.append(column)
                continue
            own = roles.measured if name in axes else roles.settings
            check_unit(
                column, name_and_unit(name)[1] or getattr(inputs.variables.get(name), "unit", "")
            )
            if own.setdefault(name, column) is not column:
                raise InputError(f"{column.where()} is a second column for {quoted(name)}.")
        along = [axis.name for name in roles.measured for axis in axes[name]]
        # A curve with no coordinates is matched by position, and times then only label it.
        bare = any(
            [axis.values is None for axis in axes[name]] == [True] for name in roles.measured
        )
        # A mistyped output leaves its coordinates unknown too, so those are judged last.
        every = [axis.name for own_axes in axes.values() for axis in own_axes]
        for column in sorted(spare, key=lambda c: is_time(c.name) or bool(named(c.name, every))):
            if axis := axis_named(column.name, along):
                check_unit(column, name_and_unit(axis)[1])
            if axis or (bare and is_time(column.name)) or named(column.name, noise_columns):
                roles.others[column.name] = column
            elif owner := _owner(column.name, roles.measured):
                check_unit(column, roles.measured[owner].unit)
                roles.uncertainties[owner] = column
            else:
                raise InputError(
                    f"{column.where()} is no output, input, coordinate or uncertainty of the "
                    f"simulator. Rename or remove it. "
                    + suggestion(column.name[:100], [*axes, *along, *inputs.variables])
                )
        if not roles.measured:
            raise InputError(f"{table.place} names no output. {suggestion('', axes)}")
        return roles


def _owner(heading: str, measured: Collection[str]) -> str | None:
    """The output whose standard deviations a column such as "voltage_sd" or "sigma" holds."""
    if not (match := _UNCERTAINTY.fullmatch(_bare(heading)[:200])):
        return None
    if stem := match[1] or match[2]:
        return next((name for name in measured if key(_bare(name)) == stem), None)
    return next(iter(measured)) if len(measured) == 1 else None
