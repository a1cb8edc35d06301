"""Keeping a study's table in step with which of its values are failure markers."""

from dataclasses import replace

import numpy as np

from surrogate.emulator.markers import marked_runs
from surrogate.runs import Outcome
from surrogate.store.ledger import Change, Ledger
from surrogate.store.store import Store

MARKED = 'which marks a failure. If it is a true value, set failure_values to "none".'


def fail_marked_runs(store: Store) -> None:
    """Runs with a marker become failed, with their values set aside.

    Each is judged afresh, since a later run or setting may show that its value was true.
    """
    ledger, stated = store.ledger, store.documents["settings"].failure_values
    runs, before = ledger.runs(), marked_outcomes(ledger)
    rows = np.union1d(np.flatnonzero(runs.done), list(before)).astype(int)
    if not len(rows):
        return
    outputs = {name: values[rows] for name, values in runs.outputs.items()}
    for place, outcome in zip(np.searchsorted(rows, list(before)), before.values(), strict=True):
        for name, values in outcome.outputs.items():
            outputs[name][place, *map(slice, values.shape)] = values
    found = marked_runs(runs.points[rows], outputs, stated)
    marked = {int(rows[place]): marker for place, marker in found.items()}
    changes = [outcome for index, outcome in before.items() if index not in marked]
    for index in sorted(marked.keys() - before.keys()):
        done, (name, value) = ledger.outcome(index), marked[index]
        cause = f"{name} is {value:g}, {MARKED}"
        changes.append(replace(done, outputs={}, remnants=done.outputs, cause=cause))
    if changes:
        store.change(Change.of_outcomes(ledger, changes, revise=False))


def marked_outcomes(ledger: Ledger) -> dict[int, Outcome]:
    """Each run that is failed for its marker, as it was while it counted as done."""
    outcomes = [kept.outcome for kept in ledger.aside.values() if kept.reason.endswith(MARKED)]
    causes = ledger.runs().causes if outcomes else {}
    restored = [
        replace(outcome, outputs=outcome.remnants, remnants={}, cause=None)
        for outcome in outcomes
        if causes.get(outcome.index, "").endswith(MARKED)
    ]
    return {outcome.index: outcome for outcome in restored if not ledger.misfit([outcome])}
