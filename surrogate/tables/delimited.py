"""Text tables, with commas, semicolons, tabs, bars or spaces between their cells."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from surrogate.arrays import Matrix
from surrogate.errors import InputError, check_limit
from surrogate.tables import limits
from surrogate.tables.layout import GLANCE, TOP_ROWS, Row, table_from_rows
from surrogate.tables.spelling import text_of
from surrogate.tables.table import Table

WORTH_PANDAS = 2_000_000  # bytes; a smaller file is read in the time that importing pandas takes
_OTHER_KINDS = "Give a CSV, Excel (.xlsx), NetCDF (.nc) or zarr file."
SEPARATORS = "\t;|,"  # a comma comes last, since it may be a decimal mark


def read_delimited(path: Path, expected: Collection[str]) -> Table:
    place = str(path)
    size = path.stat().st_size
    check_limit(place, size, limits.MOST_TEXT_BYTES, "bytes", limits.USE_ARRAYS)
    with path.open("rb") as file:
        data = text_of(file.read(limits.MOST_TEXT_BYTES), place, _OTHER_KINDS).encode()
    lines = max(data.count(b"\n"), data.count(b"\r"))
    check_limit(place, lines - TOP_ROWS, limits.MOST_ROWS, "rows")
    separator = _separator(_lines(data, place))
    cells = data.count(separator.encode()) if separator != " " else 0
    check_limit(place, cells, limits.MOST_CELLS, "cells", limits.USE_ARRAYS)
    rows = _rows(_lines(data, place), separator, place)
    quick = partial(_plain_numbers, data, separator) if len(data) > WORTH_PANDAS else None
    return table_from_rows(rows, expected, place, separator, quick)


def _plain_numbers(
    data: bytes, separator: str, top: Sequence[Row], width: int, marks: set[str]
) -> Matrix | None:
    """The table's body, twenty times as fast, if it is full rows of plain numbers and no more."""
    start = sum(map(len, islice(io.BytesIO(data), top[0][0] - 1)))
    padded = (re.match(r"0\d", cell) for _, row in top for cell in row[:GLANCE])  # labels: "007"
    if len(marks) != 1 or any(padded) or data.count(b"\r") != data.count(b"\r\n"):
        return None
    rows = data.count(b"\n", start) + (not data.endswith(b"\n"))
    if data.count(separator.encode(), start) != rows * (width - 1) or rows > limits.MOST_ROWS:
        return None
    import pandas as pd

    body = io.BytesIO(data)
    body.seek(start)
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        frame = pd.read_csv(body, sep=separator, decimal=min(marks), header=None)
        if frame.shape == (rows, width) and all(kind.kind in "fi" for kind in frame.dtypes):
            values: Matrix = frame.to_numpy(float)
            # Not with a blank row, or with a gap that may only be spacing.
            gaps = np.isnan(values).sum(axis=1).max()
            return values if gaps < (1 if separator == " " else width) else None
    return None


def _lines(data: bytes, place: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    while line := text.readline(limits.LONGEST_LINE + 1):
        if len(line) > limits.LONGEST_LINE:
            check_limit(place, len(line), limits.LONGEST_LINE, "characters in a line")
        yield line


def _rows(lines: Iterable[str], separator: str, place: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for row in reader:
            if reader.line_num > number and any(separator in c and "\n" in c for c in row):
                _check_quotes(row, separator)
            if row and (row[0].strip() or "".join(row).strip()):
                yield number, row
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{place}, row {number}: a quote is never closed, or a cell is far too long."
        ) from None


def _check_quotes(row: list[str], separator: str) -> None:
    """A quote that is left open in a note would swallow the runs below it."""
    for cell in row:
        if any(line.count(separator) >= max(len(row) - 1, 2) for line in cell.split("\n")[1:]):
            raise csv.Error


def _separator(lines: Iterator[str]) -> str:
    """The one that cuts the most rows into the same number of cells."""
    top: list[str] = []
    for line in islice(filter(str.strip, lines), TOP_ROWS):
        top.append(line)
        if sum(map(len, top)) > 2 * limits.LONGEST_LINE:
            break
    if top and (stated := re.match(r'"?sep=([\t;|,])', top[0], re.IGNORECASE)):
        return stated[1]
    if top and "," not in top[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", n) for n in top[1:]):
        return ";" if top[1:] else ","  # one column, perhaps with decimal commas

    def agreeing(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(InputError):
            widths.update(len(row) for _, row in _rows(top, separator, "") if len(row) > 1)
        return max(widths.values(), default=0)

    top = top[:1] + [line for line in top[1:] if not line.startswith("# ")]
    counts = {separator: agreeing(separator) for separator in SEPARATORS + " "}
    best = max(SEPARATORS, key=counts.__getitem__)
    if counts[best] < 2 and counts[" "] > max(len(top) / 2, counts[best]):
        return " "
    return best if counts[best] else ","
