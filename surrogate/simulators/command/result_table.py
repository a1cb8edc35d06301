"""The outputs in a results file of text: named values, the columns of a table, or both.

Unlike a person's table of runs it may have no header, and no line among its numbers is skipped,
since that may be the program's report of a failure.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from surrogate.arrays import Matrix
from surrogate.errors import check_limit
from surrogate.runs import MOST_VALUES_A_RUN
from surrogate.simulators.command.result_lines import (
    Line,
    by_name,
    entries_in_title,
    entries_of_file,
    refusal,
    without_comment,
)
from surrogate.simulators.returned import BARE_OUTPUT, MOST_OUTPUTS, UnusableResultError
from surrogate.tables.delimited import STARTS_WITH_NUMBER, rows_of, separator_of
from surrogate.tables.layout import (
    Row,
    are_names,
    cut_to_fit,
    filled,
    has_number,
    header_of,
    width_of,
)
from surrogate.tables.spelling import is_missing, printed_number

LONGEST_LINE = 32 * MOST_VALUES_A_RUN
TOP_ROWS = 12  # of numbers, which show the table's layout
TOP_LINES = 100_000  # the numbers start within these
_REMARK = re.compile(r"\s*(?:#+(?![A-Z/0]+[!?]?(?:[,;\t]|$))|%+|!+|//|;+ \w+ [^;]*$)")
_RULE = re.compile(r"[-=+_|,;:\s\"`\x1a]*")
_UNITS = re.compile(r"(?:\s*[(\[](?![-+.\d]+[\s)\]])[^()\[\]]*[)\]]\s*)+")
_IF_SPARE = " If it is not an output, list those that are under outputs."


def read_table(
    text: str,
    names: Sequence[str] = (),
    wanted: Collection[str] = (),
    inputs: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Columns are named by `names`, or by the header. Those not `wanted` may hold anything."""
    lines = text.splitlines()
    check_limit("it", max(map(len, lines), default=0), LONGEST_LINE, "characters in a line")
    top, numeric = [], 0
    for line in filter(lambda line: line[1], enumerate(islice(_plain(lines), TOP_LINES), 1)):
        top.append(line)
        if (numeric := numeric + bool(STARTS_WITH_NUMBER.match(line[1]))) == TOP_ROWS:
            break
    if not top:
        raise UnusableResultError("it holds no numbers.")
    named = top[: MOST_OUTPUTS + 100]  # enough to pass the limit
    if not names and numeric < TOP_ROWS and (entries := entries_of_file(named, wanted)):
        return by_name(entries, wanted, inputs or {})
    separator = separator_of([text for _, text in top[-TOP_ROWS:]], alone=" ")
    names, first, width, title = _layout(lines[: top[-1][0]], separator, names)
    spare = {i for i, name in enumerate(names) if not name or (wanted and name not in wanted)}
    table = _numbers(lines, first, separator, width, spare)
    above = entries_in_title(title, rows=len(table))
    found: dict[str, Any] = by_name(above, wanted, inputs or {})
    if not names:
        bare = table[:, 0] if width == 1 else table[0] if len(table) == 1 else table
        return found | {BARE_OUTPUT: bare}
    for i, (name, column) in enumerate(zip(names, table.T, strict=True)):
        if not name and i and not (wanted or np.isnan(column).all()):
            raise UnusableResultError(f"column {i + 1} has no name. Name them all with columns.")
        # ngspice repeats the time column before each of the others.
        if name and not np.array_equal(found.setdefault(name, column), column, equal_nan=True):
            raise UnusableResultError(f'two columns or lines give "{name}". Rename with columns.')
    return found


def _plain(lines: list[str]) -> Iterator[str]:
    """With comments and rules left blank, so that lines keep their numbers."""
    for line in lines:
        skipped = _RULE.fullmatch(line) or _REMARK.match(line)
        yield "" if skipped else without_comment(line).strip(" |")


def _rows(lines: list[str], separator: str, first: int = 0) -> Iterator[Row]:
    """Each line is cut by itself, since a quote that is left open would join those below it."""
    for number, text in enumerate(_plain(lines[first:]), first + 1):
        yield from rows_of([text], separator, "it", number) if text else ()


def _layout(
    lines: list[str], separator: str, given: Sequence[str]
) -> tuple[Sequence[str], int, int, list[Line]]:
    """The columns' names, the position of the first numbers, their width, and the title."""
    plain = list(_plain(lines))
    rows = list(_rows(lines, separator))
    check_limit("it", width := width_of(rows), MOST_VALUES_A_RUN, "values in a line")
    if not width:
        raise UnusableResultError(f"it has no row of numbers, and ends {lines[-1][:80]!r}.")
    headers = list(_as_headers(lines, separator, width, must_fit=not given))
    if given:  # then a line of units will do for a header
        headers = [(n, given if _UNITS.fullmatch("".join(row)) else row) for n, row in headers]
    names, at, start, _ = header_of(headers, (), printed=True)
    end = start  # of the header. Where that may be no header, the numbers may start further down.
    while (given or not names or width == 1) and start < len(rows) - 1:
        number, row = rows[start]
        fits = has_number(row) and width in (len(row), filled(row))
        spoilt = STARTS_WITH_NUMBER.match(plain[number - 1]) and (names or has_number(row))
        if fits or spoilt or (names and is_missing(row[0])):
            break
        start += 1
    first = rows[min(start, len(rows) - 1)][0] - 1
    title = [(n, plain[n - 1]) for n, _ in rows[:at] + rows[end:start]]
    if start > end:
        names = []  # a sentence above one number is a message, and not its name
    if not names and not (title and width == 1):
        remarks = [_REMARK.sub("", n, count=1) if _REMARK.match(n) else "" for n in lines[:first]]
        cut = list(_as_headers(remarks, separator, width))
        names = next((row for _, row in reversed(cut) if are_names(row, width)), [])
    if start > end and width > 1 and not (given or names):
        raise refusal(title[-1], f"does not name its {width} columns. Name them with columns")
    if 0 < len(given) < width:
        raise UnusableResultError(f"it has {width} columns, and columns names {len(given)}.")
    names = given or [name.strip() for name in names[: max(filled(names), width)]]
    return names, first, len(names) or width, title


def _as_headers(
    lines: list[str], separator: str, width: int, must_fit: bool = True
) -> Iterator[Row]:
    """Their rows, with those that hold no number cut into `width` names where they can be."""
    for number, cells in _rows(lines, separator):
        line = without_comment(lines[number - 1])
        loose = separator == " " or separator not in line.strip()
        if loose and not (has_number(cells) or len(cells) == width > 1):
            line = line.replace("|", " ") if separator == " " else line
            cells = cut_to_fit(line, width) or ([] if must_fit else cells)
        yield number, cells


def _numbers(
    lines: list[str], first: int, separator: str, width: int, spare: Collection[int]
) -> Matrix:
    with suppress(ValueError):  # the slower way below knows more notations, and names a bad cell
        texts, gap = lines[first:], separator.strip(" ") or None
        if (fast := np.loadtxt(texts, delimiter=gap, ndmin=2, comments=None)).shape[1] == width:
            return fast
    commas = separator != "," and any(
        re.search(r"\d,\d", line) for line in _plain([n for n in lines[first:] if "," in n])
    )
    table = []
    for number, cells in _rows(lines, separator, first):
        if len(cells) < width or any(map(str.strip, cells[width:])):
            shown = lines[number - 1][:60]
            raise UnusableResultError(
                f"line {number} has {len(cells)} values, not {width}: {shown!r}."
            )
        table.append(values := [printed_number(cell, separator) for cell in cells[:width]])
        for i, cell in enumerate(cells[:width]) if commas or None in values else ():
            grouped = commas and re.fullmatch(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*", cell)
            if i not in spare and (grouped or values[i] is None):
                fault = "has a point, among decimal commas" if grouped else "is not a number"
                raise UnusableResultError(
                    f"line {number}, column {i + 1}: {cell.strip()[:40]!r} {fault}."
                    + _IF_SPARE * (len(table) == 1)
                )
    return np.array(table, dtype=float)
