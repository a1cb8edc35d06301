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
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surrogate.errors import InputError, check_limit, quoted
from surrogate.tables import limits
from surrogate.tables.layout import GLANCE, TOP_ROWS, Row, body_of, table_from_rows, top_of
from surrogate.tables.spelling import readings, text_of
from surrogate.tables.table import Table

WORTH_PANDAS = 2_000_000  # bytes; a smaller file is read in the time that importing pandas takes
_OTHER_KINDS = "Give a CSV, Excel (.xlsx), NetCDF (.nc) or zarr file."
SEPARATORS = ";\t|,"  # a comma comes last, since it may be a decimal mark
# Unlike a title such as "2024 runs" or "2D flow".
STARTS_WITH_NUMBER = re.compile(r'[\s|"]*(?!\d+D? [^\W\d][\w ]+$)[-+−]?\.?\d')


def read_delimited(path: Path, expected: Collection[str]) -> Table:
    place = str(path)
    with path.open("rb") as file:  # it may be a pipe, whose size shows only in reading it
        data = file.read(limits.MOST_TEXT_BYTES + 1)
    check_limit(place, len(data), limits.MOST_TEXT_BYTES, "bytes", limits.USE_ARRAYS)
    data = text_of(data, place, _OTHER_KINDS).encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    check_limit(place, data.count(b"\n") - TOP_ROWS, limits.MOST_ROWS, "rows")
    separator = _separator(_lines(data, place))
    cells = data.count(separator.encode()) if separator != " " else 0
    check_limit(place, cells, limits.MOST_CELLS, "cells", limits.USE_ARRAYS)
    _check_ending(data, separator, place)
    rows = rows_of(_lines(data, place), separator, place)
    quick = partial(_all_at_once, data, separator) if len(data) > WORTH_PANDAS else None
    return table_from_rows(rows, expected, place, separator, quick)


def _check_ending(data: bytes, separator: str, place: str) -> None:
    """A file that was cut off within 1.2345e-07 would pass for whole, with 1.2345 in its place."""
    lines = data[-1_000_000:].decode(errors="ignore").split("\n")[1:][-100:]
    cells = [line.rpartition(separator)[2].strip().lower() for line in lines]
    if len(cells) > 5 and all(map(readings, cells)):
        lengths = np.array([(len(c), len(c.partition("e")[2])) for c in cells])
        (last, last_exponent), (shortest, shortest_exponent) = lengths[-1], lengths[:-1].min(axis=0)
        if shortest > 6 and (2 * last < shortest or last_exponent < shortest_exponent):
            raise InputError(
                f"{place} seems to be cut off: it ends in {quoted(cells[-1])}, below numbers like "
                f"{quoted(cells[-2])}. Complete or remove the last row, and end it with a new line."
            )


def _all_at_once(
    data: bytes, separator: str, top: Sequence[Row], width: int, marks: set[str]
) -> list[NDArray[Any]] | None:
    """The table's columns, ten times as fast, if its body is full rows and nothing else."""
    body = io.BytesIO(data)
    start, end = sum(map(len, islice(body, top[0][0] - 1))), len(data.rstrip(b"\n"))
    rows = data.count(b"\n", start, end) + 1
    marks = marks or ({"."} if separator == "," else set())
    full = data.count(separator.encode(), start) == rows * (width - 1)
    if len(marks) != 1 or not full or rows > min(limits.MOST_ROWS, limits.MOST_CELLS // width):
        return None
    import pandas as pd

    def read(**options: Any) -> Any:
        body.seek(start)
        layout = {"sep": separator, "decimal": min(marks), "skipinitialspace": True}
        return pd.read_csv(body, header=None, na_filter=False, **layout, **options)

    # A cell such as "007" is a label, although pandas would take it for a number.
    text = {i for _, row in top for i, cell in enumerate(row[:GLANCE]) if re.match(r"0\d", cell)}
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        frame = read()
        plain = {i for i, kind in enumerate(frame.dtypes) if kind.kind in "fi"} - text
        text = set(range(width)) - plain
        # A row with no number may be blank or a header. Between spaces, a gap may be spacing.
        if frame.shape != (rows, width) or not plain or (text and separator == " "):
            return None
        columns = {i: frame[i].to_numpy() for i in plain}
        for i, cells in read(usecols=sorted(text), dtype=object).items() if text else ():
            columns[i] = cells.to_numpy().astype(np.dtypes.StringDType())
        if 0 in plain or not np.strings.startswith(columns[0], "# ").any():
            return [columns[i] for i in range(width)]
    return None


def _lines(data: bytes, place: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    while line := text.readline(limits.LONGEST_LINE + 1):
        if len(line) > limits.LONGEST_LINE:
            check_limit(place, len(line), limits.LONGEST_LINE, "characters in a line")
        yield line


def rows_of(lines: Iterable[str], separator: str, place: str, first: int = 1) -> Iterator[Row]:
    """The cells of each row that is not blank, with the number of its first line."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    elif separator != "\t":  # the reader skips only spaces before a quote
        lines = (line.replace(separator + "\t", separator + " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = first
    try:
        for row in reader:
            if reader.line_num + first > number + 1 and any(
                separator in c and "\n" in c for c in row
            ):
                _check_quotes(row, separator)
            if row and (row[0].strip() or "".join(row).strip()):
                yield number, row
            number = reader.line_num + first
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
    top = [str(line) for _, line in top_of(enumerate(line for line in lines if line.strip()))]
    if top and (stated := re.match(r'"?sep=([\t;|,])', top[0], re.IGNORECASE)):
        return stated[1]
    top[1:] = [line for line in top[1:] if not line.startswith("# ")]
    others = [line for line in top if not re.fullmatch(r"\s*[-+]?\d+(,\d+)?\s*", line)]
    title, body = "".join(top[: len(others)]), "".join(top[len(others) :])
    if title == "".join(others) != "" and "," not in title and "," in body:
        return ";"  # one column with decimal commas
    return separator_of(top, ",")


def separator_of(lines: list[str], alone: str) -> str:
    """The one that cuts the most lines into the same number of cells, or `alone` for one column.

    Most lines that start with a number must hold it, which rules out the commas of a title.
    """

    def agreeing(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(InputError):
            widths.update(len(row) for _, row in rows_of(lines, separator, "") if len(row) > 1)
        return max(widths.values(), default=0)

    if not any(re.search(r"(?<!,)\t", line) for line in lines):  # tabs only pad the commas
        lines = [line.replace("\t", " ") for line in lines]
    rows = body_of(lines, STARTS_WITH_NUMBER.match)
    rows = rows if 2 * len(rows) > len(lines) or rows[-1:] == lines[-1:] else []
    usual = [m for m in SEPARATORS + " " if 2 * sum(m in n.strip() for n in rows) >= len(rows)]
    if not (counts := {mark: agreeing(mark) for mark in usual if mark != " "}):
        return " " if usual else "\t" if "\t" in rows[-1] else alone
    best = max(counts, key=counts.__getitem__)
    if best == "," and re.search(r"\d,\d[-+\w]*\s+[-+]?\d+,\d", "".join(lines[-1:])):
        return " "  # between decimal commas
    doubtful = counts[best] < 2 and not (rows and re.search(r"[,;|]\s|^\s*[^ ]+$", rows[-1]))
    if doubtful and agreeing(" ") > max(len(lines) / 2, counts[best]):
        return " "
    return best if counts[best] else alone
