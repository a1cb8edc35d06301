"""A table of runs made elsewhere, as inputs and outcomes."""

import math
import reprlib
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surrogate.arrays import Array, Integers, Mask, Matrix, Vector
from surrogate.errors import InputError, check_limit, listed, quoted
from surrogate.inputs import Inputs
from surrogate.inputs.distributions import MOST_COLUMNS
from surrogate.numerics.copies import with_copies_restored
from surrogate.runs import MOST_VALUES_A_RUN, Axis, Outcome
from surrogate.tables import inference, limits
from surrogate.tables.column import Column
from surrogate.tables.points import points_from
from surrogate.tables.roles import Roles, roles_in, status_words
from surrogate.tables.sources import has_names, table_of

type StatedInputs = Mapping[str, Any] | Inputs | Sequence[str] | None
type Correlation = Mapping[tuple[str, str], float] | None
type Say = Callable[[str], None]
#: Gives the outcomes that are to replace some of a table's, with a row for each run.
type Review = Callable[[Inputs, list[Outcome], Roles, Say], list[Outcome]]

_FAILED = ("failed", "fail", "failure", "error", "crashed", "timeout", "aborted", "diverged")
_DONE = ("done", "ok", "success", "finished", "complete", "completed", "converged")


def to_standard_error(words: str) -> None:
    print(words, file=sys.stderr)


def read_runs(
    source: Any,
    inputs: StatedInputs = None,
    outputs: Sequence[str] | str | None = None,
    correlation: Correlation = None,
    *,
    along: str | None = None,
    sheet: str | None = None,
    say: Say = to_standard_error,
    review: Review | None = None,
) -> tuple[Inputs, list[Outcome]]:
    """The inputs, and an outcome for each finished run. Whatever had to be assumed goes to `say`.

    `inputs` gives distributions, or only names. Without `outputs`, they are the remaining columns
    of numbers; without either, the last column is the output. `along` names the column of times
    in a table that has several rows for each run.
    """
    stated = inputs.variables if isinstance(inputs, Inputs) else inputs
    input_names, output_names = names_in("inputs", stated), names_in("outputs", outputs)
    if not has_names(source):
        raise InputError(
            "The runs must be a file, a DataFrame, a Dataset or a mapping of names to columns, "
            f"and are {reprlib.repr(source)}."
        )
    table = table_of(source, [*input_names, *output_names, *filter(None, [along])], sheet)
    for note in table.notes:
        say(note)
    roles, place = roles_in(table, input_names, output_names, along, say), table.origin.place
    check_limit(place, roles.count, limits.MOST_ROWS, "rows")
    width = sum(math.prod(column.cells.shape[1:]) for column in roles.inputs.values())
    check_limit(place, width, MOST_COLUMNS, "inputs", "Name the inputs and the outputs.")

    known = (
        {n: v for n, v in stated.items() if v is not None} if isinstance(stated, Mapping) else {}
    )
    assumptions: list[str] = []
    space = (
        inputs if isinstance(inputs, Inputs) else _space(roles, known, place, assumptions.append)
    )
    points = with_copies_restored(_points(space, roles))
    outcomes = _outcomes(roles, points, say)
    replaced = review(space, outcomes, roles, say) if review and roles.time is None else []
    for outcome in replaced:
        outcomes[outcome.index] = outcome
    if moved := [o.index for o in replaced if not np.array_equal(o.point, points[o.index])]:
        kept = np.delete(np.arange(len(points)), moved)
        points, rest = points[kept], {n: roles.inputs[n].take(kept) for n in roles.inputs}
        if not isinstance(inputs, Inputs):  # or a mistyped input would stretch its distribution
            assumptions.clear()
            space = _space(replace(roles, inputs=rest), known, place, assumptions.append)
    for words in assumptions:
        say(words)
    if correlation is None and not known and (pairs := inference.correlations_in(space, points)):
        say(f"Assumed to be correlated as in the table: {listed(dict.fromkeys(sum(pairs, ())))}.")
        correlation = pairs
    return Inputs.of(space, correlation), outcomes


def names_in(setting: str, given: Any) -> list[str]:
    names = [] if given is None else list(given) if np.iterable(given) else [given]
    if isinstance(given, str):
        return [given]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{setting} must be names of columns, and are {reprlib.repr(given)}.")
    return list(dict.fromkeys(map(str, names)))


def _space(roles: Roles, known: Mapping[str, Any], place: str, say: Say) -> Inputs:
    guessed = {n: inference.distribution_of(c) for n, c in roles.inputs.items() if n not in known}
    varying = {name: guess for name, guess in guessed.items() if guess is not None}
    if constant := [name for name in guessed if name not in varying]:
        say(f"Not used (constant): {listed(constant)}.")
    if varying:
        say(
            "The error and all statistics assume these distributions, since none were stated:"
            + inference.in_words(varying)
        )
    variables = {**known, **varying}
    if not variables:
        raise InputError(f"{place} has no column that varies and can serve as an input.")
    return Inputs.of({name: variables[name] for name in roles.inputs if name in variables})


def _points(space: Inputs, roles: Roles) -> Matrix:
    points = points_from(space, roles.inputs)
    if len(points) == 1:
        points = np.repeat(points, roles.count, axis=0)
    for name, where in space.slices.items():
        block, column = points[:, where], roles.inputs[name]
        if column.cells.ndim == 1 and block.shape[1] > 1:
            raise InputError(f"{column.where()} must have {block.shape[1]} values for each run.")
        if space.marginals[where.start].logarithmic and (block <= 0).any():
            raise column.refusal(
                int(np.argmax(block <= 0)), "must be above 0 for its distribution."
            )
    return points


def _outcomes(roles: Roles, points: Matrix, say: Say) -> list[Outcome]:
    values: dict[str, Array] = {}
    causes: dict[int, str] = {}
    declared = _declared_failed(roles)
    for name, column in roles.outputs.items():
        size = math.prod(column.cells.shape[1:])
        check_limit(column.where(), size, MOST_VALUES_A_RUN, "values in a run")
        if not size:
            raise InputError(f"{column.where()} has no values.")
        # A run that is marked as failed may have anything in its outputs' cells.
        values[name] = np.full((roles.count, *column.cells.shape[1:]), np.nan)
        values[name][~declared] = column.take(np.flatnonzero(~declared)).numbers(_FAILED)
        finite = np.isfinite(values[name]).reshape(roles.count, size)
        for row in np.flatnonzero(~finite.all(axis=1)).tolist():
            where = column.where(row * size + int(finite[row].argmin()))
            why = "the run is marked as failed" if declared[row] else "there is no finite value"
            causes.setdefault(row, f"{where}: {why}.")
    if len(causes) == roles.count:
        raise InputError(f"No run has all its outputs. {causes[0]}")
    _check_status(roles, causes)

    axes = {name: column.axes for name, column in roles.outputs.items() if column.axes}
    if roles.time is not None:
        times, rows = _series_rows(points, roles.time)
        say(f"Read as {len(rows):,} runs, each a series along {quoted(roles.time.name)}.")
        points, values = points[rows[:, 0]], {name: v[rows] for name, v in values.items()}
        failed = np.argwhere(np.isin(rows, list(causes)))[::-1].tolist()
        causes = {run: causes[rows[run, step]] for run, step in failed}
        axes = {n: (Axis(roles.time.name, times),) for n, v in values.items() if v.ndim == 2}
    return [
        Outcome(row, point, cause=causes[row], started=math.nan, seconds=math.nan)
        if row in causes
        else Outcome(
            row, point, {n: v[row, ...] for n, v in values.items()}, axes, None, math.nan, math.nan
        )
        for row, point in enumerate(points)
    ]


def _declared_failed(roles: Roles) -> Mask:
    if roles.status is None or roles.status.cells.ndim != 1:
        return np.zeros(roles.count, dtype=bool)
    return np.isin(status_words(roles.status), _FAILED)


def _check_status(roles: Roles, causes: Mapping[int, str]) -> None:
    """A status of the user's own might mark failures, and their outputs must not be fitted."""
    if roles.status is None or roles.status.cells.ndim != 1:
        return
    words = {row: word for row, word in enumerate(status_words(roles.status)) if row not in causes}
    if len(set(words.values())) > 1:
        for row, word in words.items():
            if word not in _DONE:
                raise roles.status.refusal(
                    row, 'does not say whether the run failed. Write "done" or "failed".'
                )


def _series_rows(points: Matrix, along: Column) -> tuple[Vector, Integers]:
    """The times (k,), and the table's row for each run and time (runs, k).

    The rows of a run share their point. If a point has each time twice, it has two runs.
    """
    times, time = np.unique(along.finite(), return_inverse=True)
    _, first, point = np.unique(points, axis=0, return_index=True, return_inverse=True)
    point = first[point.ravel()]  # keeps the runs in the table's order
    runs = []
    order = np.lexsort((time, point))
    for rows in np.split(order, np.flatnonzero(np.diff(point[order])) + 1):
        counts = np.bincount(time[rows], minlength=len(times))
        if counts.min() != counts.max():
            raise InputError(
                f"{along.where(int(rows.min()))}: the run that starts here lacks a row at "
                f"{times[counts.argmin()]:g}. Give every run the same times."
            )
        runs.append(rows.reshape(len(times), -1).T)
    return times, np.concatenate(runs).astype(np.int64)
