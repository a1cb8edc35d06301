"""Runs made elsewhere: from a table, a store or a result."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from surrogate.emulator.markers import FailureValues
from surrogate.errors import InputError, path_of
from surrogate.inputs import Inputs
from surrogate.result.result import Result, load
from surrogate.runs import Outcome, Status
from surrogate.store import aside
from surrogate.store.columns import to_dataset
from surrogate.store.ledger import Ledger
from surrogate.store.reading import read_store
from surrogate.study.agreement import NEW_RUNS, OLD_RUNS, side_of
from surrogate.study.mistyped import mistyped_rows
from surrogate.tables.runs import Correlation, StatedInputs, read_runs


def given_runs(
    source: Any,
    inputs: StatedInputs,
    outputs: Sequence[str] | str | None,
    correlation: Correlation = None,
    *,
    markers: FailureValues = None,
    keep_outliers: bool = False,
    **options: Any,
) -> tuple[Inputs, list[Outcome]]:
    """As `read_runs`, but a store or a result brings its own inputs, and its journalled runs."""
    original = source
    path = path_of(source) if isinstance(source, str | os.PathLike) else None
    if path and is_store(path):
        source = load(path)
    elif path and path.name == aside.FOLDER and is_store(path.parent):
        ledger = _latest_set_aside(path)
        runs = ledger.runs()
        source, inputs = (
            to_dataset(ledger.inputs, runs).isel(run=runs.done),
            inputs or ledger.inputs,
        )
    elif path and path.name in (OLD_RUNS, NEW_RUNS) and is_store(path.parent):
        whole = load(path.parent)
        source, inputs = (
            whole.runs.isel(run=side_of(path.parent, path.name)),
            inputs or whole.inputs,
        )
    if isinstance(source, Result):
        if source.overview.conflict:
            raise InputError(f"{source.store} cannot be taken whole. {source.overview.conflict}")
        source, inputs = source.runs, inputs or source.inputs
    typed = source is original and not keep_outliers  # and not from a store
    review = partial(mistyped_rows, markers) if typed else None
    return read_runs(source, inputs, outputs, correlation, review=review, **options)


def is_store(path: Path) -> bool:
    return os.path.isdir(path / "journal")  # noqa: PTH112 - never raises


def _latest_set_aside(path: Path) -> Ledger:
    """A table in which the last run that was refused is done, as are those that agree with it."""
    ledger = read_store(path.parent).ledger
    refused = [*ledger.refused(Status.FAILED), *ledger.refused(Status.PENDING)]
    if not refused:
        raise InputError(f"{path} holds no run with finite outputs that its store has refused.")
    return Ledger.of(ledger.inputs, sorted(refused, key=lambda outcome: -outcome.index))
