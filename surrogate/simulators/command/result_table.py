"""Tables of numbers as programs print them: CSV, aligned columns, or `name = value` lines.

Unlike a table of runs that a person made, it may have no header, and nothing in it is skipped:
a line that is not numbers may be the program's report of a failure.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np

from surrogate.arrays import Matrix
from surrogate.errors import check_limit
from surrogate.runs import MOST_VALUES_A_RUN
from surrogate.simulators.returned import BARE_OUTPUT, MOST_OUTPUTS, UnusableResultError

NUMBER = r"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eEdD][-+]?\d+)?"
LONGEST_LINE = 32 * MOST_VALUES_A_RUN
TOP_ROWS = 12
TOP_LINES = 100_000  # the numbers start within these
#: What programs say when they go wrong.
COMPLAINT = re.compile(
    r"error\b|exception\b|\b(fatal|fail|abort|diverg|cannot|unable|invalid|not? converg)",
    re.IGNORECASE,
)

# Fortran writes 1.5D+03, and drops the letter from a three-digit exponent: 0.15-102.
_FORTRAN = re.compile(r"([-+]?(?:\d++(?:\.\d*+)?|\.\d++))[dD]([-+]?\d+)|([-+]?\d*\.\d+)([-+]\d{3})")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_REMARK = re.compile(r"\s*(?:#+(?![A-Z/0]+[!?]?(?:[,;\t]|$))|%+|!+|//)")
_RULE = re.compile(r"[-=+_|,;:\s\"`\x1a]*")
_ROW = re.compile(r'[\s|"]*[-+−]?\.?\d')
_SETTING = re.compile(r"\s*([^\W\d][^=:,;]*)[=:]\s*(\S+)(?:\s+[^\s\d=:]+)?\s*")
_UNIT = re.compile(r"\(.*\)|\[.*\]|-?")
_USUAL_UNIT = re.compile(
    r"(?:[pnuµmckMG]?(?:s|m|g|V|A|K|N|J|W|Pa|Hz|mol|rad|bar|ohm)"
    r"|deg|°?C|min|h|%|[-/*^·()\[\]\d ]){,9}"
)


class _Line(NamedTuple):
    number: int
    text: str


def number(text: str) -> float | None:
    """The value of `text`, in C's notation or Fortran's, or None if it is not a number."""
    try:
        return None if "_" in text else float(text.replace("−", "-"))  # 1_2 is 12 only to Python
    except ValueError:
        match = _FORTRAN.fullmatch(text.strip())
        return float("e".join(filter(None, match.groups()))) if match else None


def read_table(
    text: str, names: Sequence[str] = (), wanted: Collection[str] = ()
) -> dict[str, Any]:
    """The columns of the table in `text`, named by `names`, or else by its header.

    If only some are `wanted`, the others are left out where they hold anything but numbers.
    """
    lines = text.splitlines()
    check_limit("it", max(map(len, lines), default=0), LONGEST_LINE, "characters in a line")
    top = _top(lines)
    if not top:
        raise UnusableResultError("it holds no numbers.")
    delimiter = _delimiter(top)
    if not names and (settings := _settings(_body(lines), delimiter) or _titled(lines, top)):
        return settings
    rows = top[_first_row(top, delimiter) :]
    if not names and "=" in rows[0].text and _SETTING.fullmatch(rows[0].text):
        raise UnusableResultError(
            'it has other text among its "name = value" lines. To pick out numbers, use patterns.'
        )
    first = rows[0].number - 1
    above = [line for line in lines[:first] if not _RULE.fullmatch(line)]
    width = max(len(_cells(row.text, delimiter)) for row in rows)
    names = names or _header(above, delimiter, width)
    if names and len(names) < width:
        raise UnusableResultError(f"it has {width} columns, and columns names {len(names)}.")
    spare = {i for i, name in enumerate(names) if not name or (wanted and name not in wanted)}
    table = _numbers(lines, first, delimiter, len(names) or width, spare)
    if not names:
        return {BARE_OUTPUT: table[:, 0] if width == 1 else table[0] if len(table) == 1 else table}
    columns: dict[str, Any] = {}
    for name, column in zip(names, table.T, strict=True):
        # ngspice repeats the time column before each of the others.
        if name and not np.array_equal(columns.setdefault(name, column), column, equal_nan=True):
            raise UnusableResultError(f'two columns are named "{name}". Name them with columns.')
    return columns


def _body(lines: list[str], first: int = 0) -> Iterator[_Line]:
    """The lines that are not blank, a rule or a comment."""
    for position in range(first, len(lines)):
        if not _RULE.fullmatch(text := lines[position]) and not _REMARK.match(text):
            yield _Line(position + 1, text)


def _top(lines: list[str]) -> list[_Line]:
    """Enough of the start to show the table's layout."""
    top, rows = [], 0
    for line in _body(lines[:TOP_LINES]):
        top.append(line)
        if (rows := rows + bool(_ROW.match(line.text))) == TOP_ROWS:
            break
    return top


def _delimiter(lines: list[_Line]) -> str:
    """That of most lines that start with a number, or else of the last line."""
    rows = [line for line in lines if _ROW.match(line.text)]
    texts = [row.text.strip().strip("|") for row in rows or lines[-1:]]
    common = (mark for mark in ";\t|," if 2 * sum(mark in text for text in texts) >= len(texts))
    return next(common, " ")


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " " and '"' not in line:
        cells = line.replace("|", " ").split()
    else:
        line = line.strip(" |").rstrip(f"{delimiter} \t")
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    check_limit("it", len(cells), MOST_VALUES_A_RUN, "values in a line")
    return [cell.strip() for cell in cells]


def _value(cell: str, delimiter: str) -> float | None:
    """A comma is a decimal mark only where it cannot be the mark between thousands."""
    if "," in cell and delimiter != "," and (delimiter == ";" or not _THOUSANDS.fullmatch(cell)):
        cell = cell.replace(",", ".")
    return number(cell)


def _first_row(lines: list[_Line], delimiter: str) -> int:
    """Where the numbers start: below any title, count of rows, header and units."""
    cells = [_cells(line.text, delimiter) for line in lines]
    values = [[_value(cell, delimiter) is not None for cell in row] for row in cells]
    widths = Counter(len(row) for row in values if any(row))
    no_numbers = UnusableResultError(f"it has no row of numbers, and ends {lines[-1].text[:80]!r}.")
    if not widths:
        raise no_numbers
    width = max(reversed(widths), key=widths.__getitem__)
    headers = [i for i, row in enumerate(values[:-1]) if len(row) >= width and not any(row)]
    full = next((i for i, row in enumerate(values) if len(row) == width and all(row)), len(values))
    after = max((i + 1 for i in headers if i < full), default=0)
    for i, row in enumerate(values[after:], after):
        if any(row) and (after or row[0] or len(row) == width):
            return i
    raise no_numbers


def _settings(lines: Iterable[_Line], delimiter: str) -> dict[str, Any] | None:
    """Lines such as "stress = 12.5 MPa" or "stress,12.5", below at most one line of heading."""
    pairs, assigned = [], []
    for line in islice(lines, MOST_OUTPUTS + 2):  # enough to pass the limit
        match = _SETTING.fullmatch(line.text)
        assigned.append(bool(match))
        pairs.append([match[1].strip(), match[2]] if match else _cells(line.text, delimiter))
        if len(pairs[-1]) != 2 or _value(pairs[-1][0], delimiter) is not None:
            return None
    values = [(name, text, _value(text, delimiter)) for name, text in pairs]
    if values[0][2] is None and not assigned[0]:
        del values[0]
    if all(value is None for _, _, value in values):
        return None
    settings = {name: text if value is None else value for name, text, value in values}
    if len(settings) < len(values):
        raise UnusableResultError("it gives one name several values. Pick one with patterns.")
    return settings


def _titled(lines: list[str], top: list[_Line]) -> dict[str, Any] | None:
    """Nothing but "name = value" lines, below a title that is no table and reports no fault."""
    title = list(takewhile(lambda line: not _SETTING.fullmatch(line.text), top))
    if not 0 < len(title) < len(top) or _ROW.match(title[0].text):
        return None
    words = (word for line in title[1:] for word in re.split(r"[\s,;|]+", line.text))
    first = title[-1].number
    if any(number(word) is not None for word in words) or not all(
        _SETTING.fullmatch(line.text) for line in _body(lines, first)
    ):
        return None
    for line in title:
        if COMPLAINT.search(line.text):
            raise UnusableResultError(
                f"line {line.number} seems to report a fault: {line.text.strip()[:80]!r}. "
                "If it does not, read the file with patterns."
            )
    return _settings(_body(lines, first), " ")


def _numbers(
    lines: list[str], first: int, delimiter: str, width: int, spare: Collection[int]
) -> Matrix:
    with suppress(ValueError):  # the slower way below knows more notations, and names a bad cell
        texts, gap = lines[first:], delimiter.strip(" ") or None
        if (fast := np.loadtxt(texts, delimiter=gap, ndmin=2, comments=None)).shape[1] == width:
            return fast
    rows = list(_body(lines, first))
    table = np.full((len(rows), width), np.nan)
    for i, row in enumerate(rows):
        cells = _cells(row.text, delimiter)
        if delimiter != " " and row.text.count(delimiter) >= width - 1:
            cells += [""] * (width - len(cells))
        if len(cells) != width:
            raise UnusableResultError(
                f"line {row.number} has {len(cells)} values, not {width}: {row.text[:60]!r}."
            )
        for column, cell in enumerate(cells):
            if (value := _value(cell, delimiter)) is not None:
                table[i, column] = value
            elif column not in spare:
                hint = "" if i else " If it is not an output, list those that are under outputs."
                raise UnusableResultError(
                    f"line {row.number}, column {column + 1}: {cell[:40]!r} is not a number.{hint}"
                )
    return table


def _header(above: list[str], delimiter: str, width: int) -> list[str]:
    """The line of names above the numbers. It may be a comment, or have units below it."""
    plain = [line for line in above if not _REMARK.match(line)]
    remarks = [_REMARK.sub("", line, count=1) for line in above if _REMARK.match(line)]
    candidates = [_names(line, delimiter, width) for line in plain[-2:] or remarks]
    fitting = [names for names in candidates if names and not all(map(_UNIT.fullmatch, names))]
    if plain and width > 1 and not candidates[-1]:
        raise UnusableResultError(
            f"its header {plain[-1].strip()[:80]!r} does not name its {width} columns. "
            "Name them with columns."
        )
    if plain and len(fitting) == 2 and all(map(_USUAL_UNIT.fullmatch, fitting[1])):
        return fitting[0]
    return fitting[-1] if fitting and (candidates[-1] or not plain) else []


def _names(line: str, delimiter: str, width: int) -> list[str]:
    """`line` cut into a name for each column, or nothing if it is not that."""
    options = [_cells(line, delimiter)]
    if delimiter not in line.strip() or delimiter == " ":
        options += [re.split(gap, line.strip()) for gap in (r"\s{2,}|\t", r"(?<!\s)\s++(?![(\[])")]
    if width == 1:
        options = options[-1:]  # a sentence above one number is a message, and not its name
    for names in options:
        # Between commas, a row's last cells may be empty, so that it seems the narrower.
        fits = len(names) == width or (len(names) > width and delimiter != " ")
        if fits and all(number(name) is None for name in names):
            return names
    return []
