"""Naming a table's mistyped rows, and leaving them out as failed runs."""

from collections import Counter
from dataclasses import replace

import numpy as np

from surrogate.emulator.markers import FailureValues, marked_runs
from surrogate.emulator.slips import slips_in
from surrogate.inputs import Inputs
from surrogate.runs import Outcome
from surrogate.study.marked import MARKED
from surrogate.tables.roles import Roles
from surrogate.tables.runs import Say

MOST_NAMED = 20


def mistyped_rows(
    markers: FailureValues, inputs: Inputs, outcomes: list[Outcome], roles: Roles, say: Say
) -> list[Outcome]:
    """The outcomes that replace those of mistyped rows. Each is at the point that was meant."""
    done = [outcome for outcome in outcomes if not outcome.cause]
    points = np.array([outcome.point for outcome in done])
    scalars = [name for name, values in done[0].outputs.items() if not values.ndim]
    outputs = {name: np.array([outcome.outputs[name] for outcome in done]) for name in scalars}
    marked = marked_runs(points, outputs, markers)
    for (name, value), count in Counter(marked.values()).items():
        say(f"In {count:,} of the rows {name} is {value:g}, {MARKED}")
    rows = np.setdiff1d(np.arange(len(done)), list(marked))
    outputs = {name: values[rows] for name, values in outputs.items()}
    # Each cell's column, the cells that this has in a row, and its place among them.
    columns = [
        (roles.inputs[name], where.stop - where.start, place)
        for name, where in inputs.slices.items()
        for place in range(where.stop - where.start)
    ] + [(roles.outputs[name], 1, 0) for name in scalars]

    failed, notes = [], []
    for row, (cell, mended) in slips_in(inputs, points[rows], outputs).items():
        outcome, (column, size, place) = done[rows[row]], columns[cell]
        typed = np.append(outcome.point, [outcome.outputs[name] for name in scalars])
        start = f"{column.where(outcome.index * size + place)}: {typed[cell]:.10g}"
        if mended is None:
            notes.append(f"{start} is far from what the other rows predict. It is kept: check it.")
            continue
        swap = " (two cells swapped)" * bool(np.sum(mended != typed) > 1)
        cause = (
            f"{start} looks mistyped for {mended[cell]:.10g}{swap}, so the row is left out. Mend "
            "it or, if it is right, fit with --keep-outliers (keep_outliers=True in Python)."
        )
        point = mended[: inputs.dimension]
        failed.append(
            replace(outcome, point=point, outputs={}, remnants=outcome.outputs, cause=cause)
        )
        notes.append(cause)
    for note in notes[:MOST_NAMED]:
        say(note)
    return failed
