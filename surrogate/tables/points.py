"""Points in the forms that users have them, as one matrix in the inputs' order."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surrogate.arrays import Matrix
from surrogate.errors import InputError, listed, quoted, suggestion
from surrogate.inputs import Inputs
from surrogate.tables.column import Column, as_array
from surrogate.tables.sources import has_names, table_of
from surrogate.tables.table import Table, check_unit, headings_of


def points_of(inputs: Inputs, points: Any) -> Matrix:
    """Finite points (n, d), with each categorical label as its position.

    `points` is an array in the order of the inputs, or else a mapping, DataFrame, Dataset or file
    whose columns are matched by name. A single value stands for every point.
    """
    if type(points) is dict:
        row = _plain_row(inputs, points)
        if row is not None:
            return np.array([row], dtype=float)
    elif not has_names(points):
        return _from_array(inputs, as_array(points, "The points"))
    return _from_table(inputs, table_of(points, inputs.variables))


def _from_table(inputs: Inputs, table: Table) -> Matrix:
    """From a table, which may have other columns too."""
    return points_from(inputs, table.match(dict.fromkeys(inputs.variables, "input")))


def points_from(inputs: Inputs, columns: Mapping[str, Column]) -> Matrix:
    """From the column of each input."""
    blocks = {}
    for name in inputs.variables:
        column = columns[name]
        variable, marginal = inputs.variables[name], inputs.marginals[inputs.slices[name].start]
        check_unit(column, variable.unit)
        if column.parts and (column.axes or len(column.parts) != (variable.size or 1)):
            wanted = f"{name}[0] to {name}[{variable.size - 1}]" if variable.size else name
            raise InputError(
                f'{column.origin.place}: the input "{name}" needs {wanted}, and the columns are '
                f"{listed(column.parts)}."
            )
        values = column.positions(marginal.labels) if marginal.labels else column.finite()
        if column.origin.rows is not None and values.ndim == 1:
            values = values[:, None]  # a file's column runs down the rows, never along one point
        blocks[name] = _as_rows(values, variable.size or 1, column.where())
    counts = {len(block): name for name, block in blocks.items() if len(block) != 1}
    if len(counts) > 1:
        lengths = " and ".join(f'"{name}" has {count:,}' for count, name in counts.items())
        raise InputError(f"Give each input one value, or one for every point: {lengths}.")
    x = np.empty((next(iter(counts), 1), inputs.dimension))
    for name, block in blocks.items():
        x[:, inputs.slices[name]] = block
    return x


def _plain_row(inputs: Inputs, point: dict[Any, Any]) -> list[float] | None:
    """One point given as plain numbers, which an optimiser asks for millions of times."""
    if len(inputs.variables) != inputs.dimension or True in inputs.categorical.tolist():
        return None
    row = []
    for name in inputs.variables:
        value = point.get(name)
        if type(value) is list and len(value) == 1:
            value = value[0]
        if not isinstance(value, (float, int)) or not -1e308 < value < 1e308:
            return None
        row.append(value)
    return row


def _as_rows(values: Any, width: int, where: str) -> Matrix:
    """(n, width) from rows of that width, one such row, or a flat list where the width is 1."""
    if values.ndim == 2 and values.shape[1] == width:
        rows: Matrix = values
    elif values.ndim < 2 and (width == 1 or values.size == width):
        rows = values.reshape(-1, width)
    else:
        wanted = "(n,)" if width == 1 else f"(n, {width}), or ({width},) for one point,"
        raise InputError(f"{where}: the shape must be {wanted} and is {values.shape}.")
    return rows


def _from_array(inputs: Inputs, array: Any) -> Matrix:
    rows = _as_rows(array, inputs.dimension, "The points")
    if rows.dtype.kind not in "fiub":
        return _from_table(inputs, Table.of(dict(zip(inputs.columns, rows.T, strict=True))))
    x = np.asarray(rows, dtype=float)
    valid = np.isfinite(x)
    if np.count_nonzero(inputs.categorical):
        for column in np.flatnonzero(inputs.categorical):
            valid[:, column] = np.isin(x[:, column], inputs.marginals[column].levels)  # type: ignore[arg-type]
    if np.count_nonzero(valid) < x.size:
        row, column = np.argwhere(~valid)[0]
        labels = inputs.marginals[column].labels
        wanted = f"one of {labels} or its position from 0" if labels else "a finite number"
        raise InputError(
            f'The points, row {row}: "{inputs.columns[column]}" must be {wanted}, '
            f"and is {x[row, column]:g}."
        )
    return x


def table_typed(inputs: Inputs, words: Sequence[str], sheet: str | None = None) -> Table:
    """Points as a command line gives them: one file, or name=value for each input."""
    if len(words) == 1 and ("=" not in words[0] or os.path.lexists(words[0])):
        return table_of("/dev/stdin" if words[0] == "-" else words[0], inputs.variables, sheet)
    values: dict[str, str | list[str]] = {}
    for word in words:
        name, equals, text = map(str.strip, word.partition("="))
        if not equals or name in values:
            raise InputError(
                f"{quoted(word)}: give one file, or each input once, like {inputs.columns[0]}=1.5."
            )
        listing = text.startswith("[") and text.endswith("]")
        values[name] = [item.strip() for item in text[1:-1].split(",")] if listing else text
    table = Table.of(values, "The point given")
    columns = table.match(dict.fromkeys(inputs.variables, "input"))
    for name, column in columns.items():
        labels = inputs.marginals[inputs.slices[name].start].labels
        for cell in column.cells.ravel().tolist() if labels else ():
            if cell not in labels and "," in cell and {*cell.split(",")} <= {*labels}:
                raise InputError(f'For several values of "{name}", write [{cell}].')
        if not labels and any("," in cell for cell in column.cells.ravel().tolist()):
            raise InputError(
                f'"{name}" holds a comma. Write a decimal point, or [1,2] for several values.'
            )
    for name in table.names(without=headings_of(columns.values())):
        raise InputError(f"There is no input {quoted(name)}. {suggestion(name, inputs.variables)}")
    return table
