"""From the rows of a text file or sheet to a table: the header, and what is not data."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from surrogate.errors import InputError, check_limit, listed, quoted
from surrogate.tables import limits
from surrogate.tables.column import CUT_SHORT, Column, Origin
from surrogate.tables.spelling import (
    decimal_marks,
    is_missing,
    is_unit,
    is_word,
    key,
    name_and_unit,
    printed_number,
    readings,
    tidy,
)
from surrogate.tables.table import Table

type Row = tuple[int, Sequence[Any]]  # its number, and its cells
#: Its cells if there is one, its position, that of the data, and how many names were expected.
type Header = tuple[Sequence[Any], int, int, int]
type Cells = list[NDArray[Any]]  # of each column

TOP_ROWS = 100  # the header lies within these
GLANCE = 50  # the cells of a row that are enough to tell what kind of row it is


def top_of(rows: Iterator[Row]) -> list[Row]:
    """Takes the first rows off `rows`: fewer, if they are very wide."""
    top, cells = [], 0
    for row in islice(rows, TOP_ROWS):
        top.append(row)
        if (cells := cells + len(row[1])) > 10 * limits.MOST_HEADINGS:
            break
    return top


def body_of[T](lines: Iterable[T], is_data: Callable[[T], object]) -> list[T]:
    """The longest stretch of data, and the last of equal ones: a title may have numbers too."""
    stretches = [[*part] for found, part in groupby(lines, lambda n: bool(is_data(n))) if found]
    return max(reversed(stretches), key=len, default=[])


def width_of(top: Sequence[Row]) -> int:
    """How many cells most rows of numbers have."""
    body = body_of((row for _, row in top), has_number)
    if len(body) < 3 and top and has_number(top[-1][1], all) and top[-1][1] not in body:
        body = [top[-1][1]]  # one row, below a longer title
    widths, full = Counter(map(filled, body)), {filled(row) for row in body if has_number(row, all)}
    return max(reversed(widths), key=lambda n: (widths[n], n * (n > 1 and n in full)), default=0)


def cut_to_fit(line: str, width: int) -> list[str]:
    """The `width` names in a header that lacks its rows' separator, or none. Names such as
    "max stress" or "load (kN)" stay whole where that fits."""
    ways = [r"\s{2,}|\t"] * (width > 1) + [r"(?<!\s)\s++(?![(\[])"]
    cuts = [re.split(way, line.strip()) for way in ways]
    if not re.sub(r'"[^"]*"|[\s,;|]', "", line):
        cuts = [line.split('"')[1::2]]
    return next((names for names in cuts if len(names) == width and not has_number(names)), [])


def header_of(top: Sequence[Row], expected: Collection[str], printed: bool = False) -> Header:
    """The row above the numbers that looks most like a header.

    A person's has the most `expected` names, then the most different words, then numbers below it.
    One that a program `printed` is the last of those that are names only, and fit the numbers.
    """
    wanted = {key(name_and_unit(name)[0]) for name in expected}
    rows, width = [row for _, row in top], width_of(top)

    def likeness(i: int) -> tuple[int, int, int]:
        words = {tidy(c).lstrip("#% ") for c in rows[i][:GLANCE] if not printed and is_word(c)}
        names = {key(name_and_unit(word)[0].partition("[")[0]) for word in words}
        leads = 2 if _has_units(top, i, printed) else any(map(has_number, rows[i + 1 : i + 2]))
        return len(names & wanted), len(words), leads

    full = (i for i, row in enumerate(rows) if filled(row) == width and has_number(row, all))
    above = range(next(full, len(rows)) if printed or width > 1 else len(rows))
    fitting = (i for i in reversed(above) if are_names(rows[i], width))
    at = max(fitting if printed else above, key=likeness, default=None)
    if at is None or not (printed or likeness(at)[1]):
        return (), 0, 0, 0
    return rows[at], at, at + 1 + _has_units(top, at, printed), likeness(at)[0]


def are_names(row: Sequence[str], width: int) -> bool:
    """There may be more than `width`, since the last cells of every row may be empty."""
    named = any(_unit(c) == c.strip() != "" and (is_word(c) or key(c) == "error") for c in row)
    return len(row) >= width and named and not has_number(row)


def table_from_rows(
    rows: Iterator[Row],
    expected: Collection[str],
    place: str,
    separator: str = "",
    all_at_once: Callable[[Sequence[Row], int, set[str]], Cells | None] | None = None,
) -> Table:
    """`rows` leaves out blank ones. They hold text if there is a `separator`, else any values.

    `all_at_once` may return all the data, given its first rows, its width and its decimal marks.
    """
    top = [row for row in top_of(rows) if not _is_rule(row[1])]
    if not top:
        raise InputError(f"{place} is empty.")
    header, at, start, _ = header_of(top, expected)
    if not header:
        example = ",".join(list(expected)[:3]) or "length,load,y"
        raise InputError(f"{place} needs a row of column names above its numbers, like {example}.")
    number, names = top[at][0], _names(header, separator)
    if separator and len(names) == 1 < width_of(top):
        names = cut_to_fit(re.sub('[,;|"]', "  ", names[0]), width_of(top)) or names
    check_limit(place, len(names), limits.MOST_HEADINGS, "columns", limits.USE_ARRAYS)

    units, notes = [""] * len(names), []
    for row_number, row in top[at + 1 : start]:
        units = [_unit(cell) for cell in row] + units
        notes.append(f"Row {row_number} is read as units: {listed(filter(None, units))}.")
    body, width = top[start:], len(names)
    sample = [cell for _, row in body[: max(5, 2000 // width)] for cell in row[:2000]]
    marks = decimal_marks(sample)
    cells = all_at_once(body, width, marks) if all_at_once and body else None
    if cells is not None:
        numbers = body[0][0] + np.arange(len(cells[0]))
    else:
        data = _data_rows(chain(body, rows), header, width, place, separator)
        numbers, cells = _grid(data, width, np.dtypes.StringDType() if separator else object)
    if not len(numbers):
        raise InputError(f"{place} has no rows of data below its column names in row {number}.")

    origin = Origin(place, numbers, separator, marks)
    columns: dict[str, Column] = {}
    repeated = set()
    for i, name in enumerate(names):
        if name in columns:
            repeated.add(name)
        elif name or any(map(tidy, cells[i][:TOP_ROWS].tolist())):
            name = name or f"Unnamed: {i}"
            columns[name] = Column(name, cells[i], origin, units[i])
    return Table(columns, origin, frozenset(repeated), tuple(notes))


def _names(header: Sequence[Any], separator: str) -> list[str]:
    names = [tidy(cell) for cell in header]
    if names[0] in ("#", "%") and separator == " ":
        del names[0]
    elif names[0].startswith(("# ", "% ")) or (separator == " " and names[0].startswith("#")):
        names[0] = names[0][1:].strip()  # as numpy.savetxt writes a header
    return names


def _is_comment(first: str, separator: str) -> bool:
    return first.startswith("# ") or (first == "#" and separator == " ")


def _is_rule(row: Sequence[Any]) -> bool:
    """A line drawn with dashes, or a row that says of every column that it has no unit."""
    return not any(tidy(cell).strip("-–—=:+ ") for cell in row)


def has_number(row: Sequence[Any], among: Callable[[Iterable[Any]], bool] = any) -> bool:
    cells = row[: min(filled(row), GLANCE)] or [""]
    return among(printed_number(str(cell)) is not None or readings(cell) for cell in cells)


def filled(row: Sequence[Any]) -> int:
    """Its length, without empty cells at its end."""
    return next((i + 1 for i in reversed(range(len(row))) if tidy(row[i])), 0)


def _unit(cell: Any) -> str:
    text = tidy(cell)
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1].strip()
    return text if text.strip("-–—") else ""


def _has_units(top: Sequence[Row], header: int, printed: bool) -> bool:
    """Whether the next row has no numbers, but short words above the columns of numbers.

    A program's title may be as wide as its table, so there the words must be the usual symbols.
    """
    if header + 2 >= len(top) or has_number(row := top[header + 1][1][:GLANCE]):
        return False
    below = top[header + 2][1]
    if printed:
        return has_number(below) and all(is_unit(c.strip()) and c[:1] != "*" for c in row or "?")
    if top[header + 1][0] != top[header][0] + 1:
        return False
    above_numbers = [tidy(a) for a, b in zip(row, below, strict=False) if readings(b)]
    above_words = [_unit(a) for a, b in zip(row, below, strict=False) if is_word(b)]
    # With one column of numbers, a word above it may as well be a bad cell in the first run.
    enough = len(above_numbers) > 1 or (any(c.endswith((")", "]")) for c in above_numbers))
    return (
        (enough or (bool(above_words) and not any(above_words)))
        and any(map(is_word, above_numbers))
        and not any(len(cell) > 20 or cell[:1].isdigit() > ("/" in cell) for cell in above_numbers)
    )


def _data_rows(
    rows: Iterable[Row], header: Sequence[Any], width: int, place: str, separator: str
) -> Iterator[Row]:
    """Rows of the header's width, without comments, or the repeated header of a joined file."""
    most = min(limits.MOST_ROWS, limits.MOST_CELLS // width)
    for count, (number, row) in enumerate(rows):
        if count == most:
            check_limit(place, count + 1, most, f"rows of {width:,} cells")
        if row == header or (separator and _is_comment(row[0], separator)):
            continue
        if len(row) < width:
            if separator and row[0].startswith(("#", "```")) and not is_missing(row[0]):
                continue
            if separator == " ":  # any of its cells may be the one that is missing
                raise InputError(
                    f"{place}, row {number} has {len(row)} cells for {width} columns. "
                    "Complete it, with nan where there is no value, or remove it."
                )
            row = [*row, *[CUT_SHORT if separator else None] * (width - len(row))]
        elif len(row) > width:
            if separator and (extra := next(filter(tidy, row[width:]), None)):
                raise InputError(
                    f"{place}, row {number} has {len(row)} cells for {width} column names, and "
                    f"{quoted(extra)} is left over. Name every column, and put quotes around a "
                    "cell that holds the separator, such as a decimal comma."
                )
            row = row[:width]
        yield number, row


def _grid(rows: Iterator[Row], width: int, dtype: DTypeLike) -> tuple[NDArray[Any], Cells]:
    """Packed a block at a time, since an array of text is far smaller than Python's strings."""
    numbers: list[int] = []
    blocks = [np.empty((0, width), dtype=dtype)]
    while block := list(islice(rows, 1 + 10_000 // width)):
        numbers += [number for number, _ in block]
        blocks.append(np.array([row for _, row in block], dtype=dtype))
    return np.array(numbers), list(np.concatenate(blocks).T)
