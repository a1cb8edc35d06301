"""What each column of a table of runs is: an input, an output, or neither."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from surrogate.errors import InputError, listed, quoted
from surrogate.tables.column import Column
from surrogate.tables.datasets import TIME_NAMES
from surrogate.tables.inference import holds_numbers, why_unused
from surrogate.tables.spelling import key
from surrogate.tables.table import Table, headings_of

_UNFINISHED = ("pending", "running", "queued")
_EXTREME = re.compile(r"(min|max)(imum)?")
_SUMMARY = re.compile(
    r"mean|average|avg|median|sum|totals?|count|variance|sd|std?\.? ?dev|std|standard deviation|"
    + _EXTREME.pattern
)
_MOST_SUMMARIES = 12


@dataclass(frozen=True, eq=False)
class Roles:
    """Columns of `count` finished runs. `time` may tell apart several rows of one run."""

    inputs: dict[str, Column]
    outputs: dict[str, Column]
    time: Column | None
    status: Column | None
    count: int


def roles_in(
    table: Table,
    inputs: Sequence[str],
    outputs: Sequence[str],
    along: str | None,
    say: Callable[[str], None],
) -> Roles:
    """Where no `inputs` or no `outputs` are named, they are found among the other columns."""
    ours = "run_tag" in table.columns
    if ours and not inputs:
        inputs = [str(name) for name in np.atleast_1d(table.attributes.get("inputs", ()))]
    named = dict.fromkeys(inputs, "input")
    for role, names in (("output", outputs), ("time", [along] if along else [])):
        for name in names:
            if named.setdefault(name, role) != role:
                raise InputError(f'"{name}" is named both as the {named[name]} and as the {role}.')
    columns = table.match(named)
    others = table.names(without=headings_of(columns.values()))
    bookkeeping = [n for n in others if key(n) in ("status", "seed") or n.startswith("run_")]
    status = next((name for name in bookkeeping if key(name) == "status"), None)
    others = [name for name in others if name not in bookkeeping and not (ours and name == "run")]
    unused = {} if ours else {name: "bookkeeping" for name in bookkeeping if name != status}
    if inputs and outputs:
        unused |= {name: "not named" for name in others if name not in TIME_NAMES}
        others = [name for name in others if name not in unused]
    columns |= table.match(dict.fromkeys([*others, *filter(None, [status])], "column"))
    summaries = _summary_rows(table, headings_of(columns[name] for name in inputs), say)
    columns, count = _finished(columns, status, summaries, table.origin.place)

    unused |= {name: why for name in others if (why := why_unused(columns[name]))}
    spare = [name for name in others if name not in unused]
    if inputs and not along:
        along = _repeating_time([columns[name] for name in inputs], columns, spare)
        spare = [name for name in spare if name != along]
    if not outputs:
        outputs = [name for name in spare if holds_numbers(columns[name])]
        if not inputs:
            outputs = [name for name in outputs if _is_series(columns[name])] or outputs[-1:]
        if not outputs:
            raise InputError(f"{table.origin.place} has no column of numbers left for an output.")
        if not ours:
            say(f"Taken as the output{'s' * (len(outputs) > 1)}: {listed(outputs)}.")
    if not inputs:
        inputs = [name for name in spare if name not in outputs and not _is_series(columns[name])]
    taken = {*inputs, *outputs}
    unused |= {name: "not named" for name in spare if name not in taken}
    for why in dict.fromkeys(unused.values()):
        say(f"Not used ({why}): {listed(name for name in unused if unused[name] == why)}.")
    return Roles(
        {name: columns[name] for name in inputs},
        {name: columns[name] for name in outputs},
        columns[along] if along else None,
        columns[status] if status else None,
        count,
    )


def _summary_rows(table: Table, inputs: Collection[str], say: Callable[[str], None]) -> int:
    """How many rows at the end are labelled "Mean", "Total" and so on, and are no runs.

    The labels stand below numbers or the runs' own names. Below a category's values, "mean" is one
    more of them, and among names, "min" and "max" alone may well be runs.
    """
    for position, (heading, column) in enumerate(table.columns.items()):
        if column.numeric or column.cells.ndim != 1:
            continue
        last = (key(cell).rstrip(":") for cell in column.cells[::-1][:_MOST_SUMMARIES])
        labels = list(takewhile(_SUMMARY.fullmatch, last))
        first = len(column.cells) - len(labels)
        if not labels or not first or len(set(labels)) < len(labels):
            continue
        above = column.take(np.arange(first))
        if position and not any(above.texts()):  # a remark on the last run
            continue
        names = heading not in inputs and len(set(above.texts())) == first
        if holds_numbers(above) or (names and not all(map(_EXTREME.fullmatch, labels))):
            say(f"Not used (summaries of the runs): the rows {listed(column.texts()[first:])}.")
            return len(labels)
    return 0


def _finished(
    columns: dict[str, Column], status: str | None, summaries: int, place: str
) -> tuple[dict[str, Column], int]:
    lengths = {name: len(c.cells) for name, c in columns.items() if c.cells.ndim}
    count = max(Counter(lengths.values()).most_common(1), default=(1, 0))[0]
    for name, length in lengths.items():
        if length != count:
            raise InputError(
                f"{place}: {quoted(name)} has {length:,} rows, where other columns have {count:,}."
            )
    rows = np.arange(count - summaries)
    if status and columns[status].cells.ndim == 1:
        rows = rows[~np.isin(status_words(columns[status].take(rows)), _UNFINISHED)]
    if not len(rows):
        raise InputError(f"{place} has no finished runs.")
    return {name: column.take(rows) for name, column in columns.items()}, len(rows)


def status_words(status: Column) -> list[str]:
    cells = status.texts()
    words = {cell: key(cell) for cell in set(cells)}
    return [words[cell] for cell in cells]


def _is_series(column: Column) -> bool:
    timed = any(axis.values is not None or axis.name in TIME_NAMES for axis in column.axes)
    return column.cells.ndim > 2 or (timed and column.cells.ndim == 2)


def _repeating_time(
    inputs: Sequence[Column], columns: dict[str, Column], spare: Sequence[str]
) -> str | None:
    """A column of times with a few values, which go round while the inputs stand still."""
    for name in spare:
        if name in TIME_NAMES and columns[name].cells.ndim == 1:
            times = columns[name].cells.tolist()
            flat = [c.cells.tolist() for c in inputs if c.cells.ndim == 1]
            points, distinct = len(set(zip(*flat, strict=True))), len(set(times))
            if 1 < distinct <= len(times) / 2 and 0 < points * distinct < 2 * len(times):
                return name
    return None
