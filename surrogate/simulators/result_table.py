"""Tables of numbers as programs print them: CSV, aligned columns, or `name = value` lines."""

import csv
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from surrogate.arrays import Matrix
from surrogate.simulators.returned import BARE_OUTPUT, UnusableResultError

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
# Fortran writes 1.5D+03, and drops the letter from a three-digit exponent: 0.15-102.
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[-+]?\d)|(?<=\d)(?=[-+]\d{3}(?![\d.]))")
_REMARK = re.compile(r"\s*(?:#+|%+|!+|//)")
_RULE = re.compile(r"[-=+_|,;:\s\"]*")
_SETTING = re.compile(r"\s*([^\W\d][^=:,;]*?)\s*[=:]\s*(\S+)(?:\s+[^\s\d=:]+)?\s*")
_UNIT = re.compile(r"\(.*\)|\[.*\]")


def number(text: str) -> float | None:
    """The value of `text`, in C's notation or Fortran's, or None if it is not a number."""
    try:
        return float(_FORTRAN_EXPONENT.sub("e", text.replace("−", "-")))
    except ValueError:
        return None


def read_table(text: str, names: Sequence[str] = ()) -> dict[str, Any]:
    """The columns of the table in `text`, named by its header, or else by `names`.

    A title may come before the table. From the first row of numbers on, every line must be one,
    since anything else there may be the program's report of a failure.
    """
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if not _RULE.fullmatch(line)]
    body = [(n, line) for n, line in lines if not _REMARK.match(line)]
    if not body:
        raise UnusableResultError("it holds no numbers.")
    if not names and (settings := _settings([line for _, line in body])):
        return settings
    delimiter = next((mark for mark in ";\t,|" if mark in body[-1][1].strip()), " ")
    start = next((i for i, (_, line) in enumerate(body) if _is_row(line, delimiter)), None)
    if start is None:
        raise UnusableResultError(f"it has no row of numbers, and ends with {body[-1][1][:80]!r}.")
    table = _numbers(body[start:], delimiter)
    width = table.shape[1]
    if names and len(names) != width:
        raise UnusableResultError(f"it has {width} columns, and columns names {len(names)}.")
    above = [line for n, line in lines if n < body[start][0]]
    names = names or _header(above, delimiter, width)
    if not names:
        return {BARE_OUTPUT: table[:, 0] if width == 1 else table[0] if len(table) == 1 else table}
    columns: dict[str, Any] = {}
    for name, column in zip(names, table.T, strict=True):
        # ngspice repeats the time column before each of the others.
        if name and not np.array_equal(columns.setdefault(name, column), column, equal_nan=True):
            raise UnusableResultError(f'two columns are named "{name}". Name them with columns.')
    return columns


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " " and '"' not in line:
        return line.split()
    line = line.strip(" |" if delimiter != "\t" else " ").rstrip(f"{delimiter} \t")
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _is_row(line: str, delimiter: str) -> bool:
    """Whether `line` starts with a number, and has more to it than a title's year."""
    cells = [cell.replace(",", ".") for cell in _cells(line, delimiter)]
    numeric = [number(cell) is not None or not cell.strip("*") for cell in cells]
    return bool(cells) and 2 * sum(numeric) >= len(cells) + (not numeric[0]) and cells != [""]


def _settings(lines: list[str]) -> dict[str, float] | None:
    """Lines such as "stress = 12.5 MPa" or "stress,12.5", below at most one line of heading."""
    pairs = []
    for line in lines:
        delimiter = next((mark for mark in ";\t," if mark in line.strip()), " ")
        match = _SETTING.fullmatch(line)
        pairs.append(list(match.groups()) if match else _cells(line, delimiter))
        if len(pairs[-1]) != 2 or number(pairs[-1][0]) is not None:
            return None
    if len(pairs) > 1 and number(pairs[0][1]) is None and not _SETTING.fullmatch(lines[0]):
        del pairs[0]
    if all(number(text) is None for _, text in pairs):
        return None
    if len(dict(pairs)) < len(pairs):
        raise UnusableResultError("it gives one name several values. Pick one with patterns.")
    return {name: text if (value := number(text)) is None else value for name, text in pairs}


def _numbers(rows: list[tuple[int, str]], delimiter: str) -> Matrix:
    lines = [line for _, line in rows]
    try:
        spacing = None if delimiter == " " else delimiter
        return np.loadtxt(lines, delimiter=spacing, ndmin=2, quotechar='"', comments=None)
    except ValueError:
        pass  # the slower way below knows more notations, and names a bad cell
    table: list[list[float]] = []
    for line_number, line in rows:
        cells = _cells(line, delimiter)
        values = [number(cell.replace(",", ".") if delimiter == ";" else cell) for cell in cells]
        if None in values:
            column = values.index(None)
            raise UnusableResultError(
                f"line {line_number}, column {column + 1}: {cells[column][:40]!r} is not a number."
            )
        if table and len(values) != len(table[0]):
            raise UnusableResultError(
                f"line {line_number} has {len(values)} values, and the rows above {len(table[0])}."
            )
        table.append([value for value in values if value is not None])
    return np.array(table)


def _header(above: list[str], delimiter: str, width: int) -> list[str]:
    """The nearest line of names above the numbers. It may be a comment, or sit above units."""
    for line in reversed(above):
        bare = _REMARK.sub("", line, count=1) if _REMARK.match(line) else line
        options = [_cells(bare, delimiter)]
        if delimiter == " ":
            options += [
                re.split(r"\s{2,}|\t", bare.strip()),
                re.split(r"\s+(?![(\[])", bare.strip()),
            ]
        elif _REMARK.match(line):
            options.append(bare.split())
        if all(_UNIT.fullmatch(cell) or not cell for cell in options[0]):
            continue
        for cells in options:
            if len(cells) == width and not (width == 1 and len(bare.split()) > 3):
                return cells
        if not _REMARK.match(line) and (width > 1 or len(options[0]) > 1 > len(bare.split()) - 1):
            raise UnusableResultError(
                f"its header {line.strip()[:80]!r} does not name its {width} columns. "
                "Name them with columns."
            )
    return []
