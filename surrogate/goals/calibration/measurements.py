"""The data as the user gave them, in a form that a store can hold.

What each name stands for is settled later, in `matching`, once a run has shown the outputs.
"""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrogate.arrays import Array, Integers
from surrogate.errors import InputError, check_limit, quoted
from surrogate.runs import Axis
from surrogate.saved import Saved
from surrogate.simulators.returned import BARE_OUTPUT, axes_of
from surrogate.tables.column import Column, Origin, as_array
from surrogate.tables.sources import table_of
from surrogate.tables.table import Table, unit_of

MOST_VALUES = 100_000  # measured, since each fit decomposes a table of them for every run
MOST_EXPERIMENTS = 200  # each of which is predicted at each of the sampler's steps
MOST_COLUMNS = 2_000


@dataclass(frozen=True, eq=False)
class MeasuredColumn(Saved):
    """Its `numbers` or, if some cell is no number, its `texts`. `axes` are its last dimensions."""

    numbers: Array
    texts: tuple[str, ...]
    unit: str
    axes: tuple[Axis, ...]
    parts: tuple[str, ...]

    @classmethod
    def of(cls, column: Column) -> MeasuredColumn:
        rest = unit_of(column), column.axes, column.parts
        check_limit(column.where(), column.cells.size, 10 * MOST_VALUES, "values", "Thin them.")
        if column.cells.dtype.kind == "c":
            raise InputError(f"{column.where()} is complex. Give its two parts as two outputs.")
        try:
            return cls(column.numbers().copy(), (), *rest)
        except InputError:  # they may be an input's labels
            return cls(np.zeros(column.cells.shape), tuple(column.texts()), *rest)


@dataclass(frozen=True, eq=False)
class MeasuredTable(Saved):
    """One file or mapping. `rows` are a file's row numbers, for messages."""

    place: str
    rows: Integers | None
    entries: dict[str, MeasuredColumn]

    def beside(self, inputs: Collection[str]) -> MeasuredTable:
        """A lone column is an output, which is kept as y_output if an input has its name."""
        if len(self.entries) > 1:
            return self
        entries = {f"{n}_output" if n in inputs else n: each for n, each in self.entries.items()}
        return replace(self, entries=entries)

    @property
    def columns(self) -> dict[str, Column]:
        origin, columns = Origin(self.place, self.rows), {}
        for name, entry in self.entries.items():
            texts = np.array(entry.texts, dtype=object)
            cells = texts.reshape(entry.numbers.shape) if entry.texts else entry.numbers
            columns[name] = Column(name, cells, origin, entry.unit, entry.axes, entry.parts)
        return columns


def measured_tables(data: Any, sheet: str | None = None) -> tuple[MeasuredTable, ...]:
    """A list of tables or mappings has one for each experiment."""
    several = isinstance(data, list | tuple) and any(map(_is_table, data))
    if several:
        check_limit("The list of data", len(data), 10 * MOST_EXPERIMENTS, "tables")
    places = [f"The data [{i}]" for i in range(len(data))] if several else ["The data"]
    parts = zip(data if several else [data], places, strict=True)
    return tuple(_measured(source, place, sheet) for source, place in parts)


def _is_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Mapping | MeasuredTable) or hasattr(
        source, "columns"
    )


def _measured(source: Any, place: str, sheet: str | None) -> MeasuredTable:
    if isinstance(source, MeasuredTable):
        return source
    if isinstance(source, Mapping) or not _is_table(source):
        table = _from_mapping(source, place)
    else:
        table = table_of(source, sheet=sheet)
    for heading in table.repeated:
        raise InputError(f"{table.origin.place} has several columns named {quoted(heading)}.")
    columns = table.match(dict.fromkeys(table.names(), "measurement"))
    check_limit(table.origin.place, len(columns), MOST_COLUMNS, "columns", "Join them in arrays.")
    entries = {name: MeasuredColumn.of(column) for name, column in columns.items()}
    return MeasuredTable(table.origin.place, table.origin.rows, entries)


def _from_mapping(source: Any, place: str) -> Table:
    """Arrays keep their coordinates. One that stands alone has its own name, or that of `y`."""
    scalars = {name: c for name, c in getattr(source, "coords", {}).items() if not c.ndim}
    if getattr(getattr(source, "dtype", None), "names", None):
        source = {name: source[name] for name in source.dtype.names}
    if not isinstance(source, Mapping):
        source = {getattr(source, "name", None) or BARE_OUTPUT: source}
    origin, columns = Origin(place), {}
    for name, values in (scalars | dict(source)).items():
        cells = as_array(values, f"{place}, column {quoted(name)}")
        columns[str(name)] = Column(str(name), cells, origin, axes=axes_of(values))
    return Table(columns, origin)
