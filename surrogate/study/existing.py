"""`fit`: a surrogate from runs that were made elsewhere."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from surrogate.arrays import Matrix
from surrogate.emulator.markers import as_failure_values
from surrogate.errors import InputError, listed
from surrogate.inputs import Inputs
from surrogate.result.destination import draft_of
from surrogate.result.result import Result, load
from surrogate.runs import Outcome
from surrogate.store.files import is_vacant, make_folder
from surrogate.study.ask_tell import Study
from surrogate.study.given import given_runs, is_store
from surrogate.study.opening import StoreSetting, store_path
from surrogate.tables.arrays import named_columns
from surrogate.tables.runs import Correlation, Say, to_standard_error
from surrogate.validation.extrapolation import UNTESTED_ERROR, why_untestable

_LEAST_SHARE = 0.02


def fit(
    table: Any,
    inputs: Any = None,
    outputs: Any = None,
    *,
    correlation: Correlation = None,
    model: Any = "auto",
    store: StoreSetting = False,
    replace: bool = False,
    along: str | None = None,
    sheet: str | None = None,
    seed: int | None = None,
    failure_values: Any = "auto",
    keep_outliers: bool = False,
    quiet: bool = False,
) -> Result:
    """Fit a surrogate to a table of runs. Repeated rows are replicates.

    Args:
        table: A CSV, Excel, NetCDF or zarr file, a store, a DataFrame, a Dataset or a mapping of
            names to columns. Arrays are given as `fit(x, y)` or `fit((x, y), inputs)`.
        inputs: For each name a distribution, as for `build`, or only the names. By default every
            column that is no output. A distribution that is not stated is taken from the table.
        outputs: The names of the outputs. By default the columns that are no inputs, or the last.
        correlation: For pairs of inputs, the correlation of a Gaussian copula.
        model: "auto", a model such as `Polynomial(degree=8)`, or its name.
        store: Where to keep the runs and the model. By default nothing is written.
        replace: Overwrite an earlier fit's store even if it has runs that this table lacks.
        along: The column of times, where a run's time series has a row for each.
        sheet: The sheet of a workbook that has several tables.
        seed: Fixes the fit's random choices.
        failure_values: Numbers that stand for a failed run, such as [-999], or "none". By default
            they are recognised.
        keep_outliers: Also fit rows that look mistyped.
        quiet: Do not print what was assumed about the table.
    """
    say: Say = _silent if quiet else to_standard_error
    table, inputs, outputs = named_columns(table, inputs, outputs)
    space, outcomes = given_runs(
        table,
        inputs,
        outputs,
        correlation,
        markers=as_failure_values(failure_values),
        keep_outliers=keep_outliers,
        along=along,
        sheet=sheet,
        say=say,
    )
    _check_coverage(space, np.array([o.point for o in outcomes if not o.cause]), say)

    stated = inputs.variables if isinstance(inputs, Inputs) else inputs
    assumed = not (isinstance(stated, Mapping) and any(v is not None for v in stated.values()))

    def fitted(at: Path | bool) -> Result:
        study = Study(
            space, budget=0, model=model, store=at, seed=seed, failure_values=failure_values
        )
        study.record_given(outcomes, inputs_assumed=assumed)
        return study.result()

    path = store_path(store, "fit")
    if path is None:
        return fitted(False)
    if not is_vacant(path):
        _refuse_to_lose(path, outcomes, replace)
    make_folder(path.resolve().parent)
    with draft_of(path) as draft:
        fitted(draft)
    return load(path)


def store_beside(table: Path) -> Path:
    """runs.zarr for runs.csv, and runs-fit.zarr for runs.zarr."""
    table = table if table.name else table.resolve()
    if is_store(table.parent):  # a part of it, such as its values that are set aside
        whole = table.parent.resolve()
        return whole.with_name(f"{whole.stem}-{table.name}.zarr")
    ending = "-fit.zarr" if table.suffix.lower() == ".zarr" else ".zarr"
    return table.parent / f"{table.stem}{ending}"


def _check_coverage(inputs: Inputs, points: Matrix, say: Say) -> None:
    """The error is stated under the inputs' distribution, which the runs may not fill."""
    short = []
    low, high = points.min(axis=0), points.max(axis=0)
    below, above = inputs.probabilities(np.array([low, high]))
    for column, (name, marginal) in enumerate(zip(inputs.columns, inputs.marginals, strict=True)):
        if marginal.labels:
            seen = set(points[:, column].tolist())
            if absent := [label for i, label in enumerate(marginal.labels) if i not in seen]:
                raise InputError(
                    f'No finished run has {listed(absent)} for "{name}", so nothing can be '
                    "predicted there. Add runs, or leave that out of the input's values."
                )
        elif low[column] == high[column]:
            raise InputError(
                f'"{name}" is {low[column]:g} in every finished run, so its effect is unknown. '
                "Add runs, or leave it out of the inputs."
            )
        elif marginal.levels is None:
            share = above[column] - below[column]
            span = f'"{name}" only from {low[column]:.5g} to {high[column]:.5g}'
            if share < _LEAST_SHARE:
                raise InputError(
                    f"The runs have {span}, which is {share:.0%} of its stated distribution. Check "
                    "its unit, or add runs with build(..., start_from=table)."
                )
            if share < min(0.98, max(1 - 8 / len(points), 0.25)):  # seldom so in a fair sample
                short.append(f"{span} ({share:.0%} of its distribution)")
    if short:
        say(
            f"The runs have {', and '.join(short[:3])}. The error is raised for reaching beyond, "
            "and predictions there are flagged. Add runs, or state narrower inputs."
        )
    if why := why_untestable(inputs, points):
        say(f"The error is a guess, and at least {UNTESTED_ERROR}: {why}.")


def _refuse_to_lose(path: Path, outcomes: Sequence[Outcome], replace: bool) -> None:
    """A fit takes the place of an earlier one only if no run is lost, or the user says so."""
    old = load(path)
    tally = old.overview.tally
    if old.overview.settings.budget or tally.given < tally.done + tally.failed + tally.pending:
        raise InputError(f"{path} holds a build's runs, and was left as it is. Name another store.")
    if replace or not tally.done:
        return
    if _contents(given_runs(old, None, None, say=_silent)[1]) - _contents(outcomes):
        raise InputError(
            f"{path} holds runs that this table lacks, and was left as it is. Name another store, "
            "or discard them with --replace (replace=True in Python)."
        )


def _contents(outcomes: Sequence[Outcome]) -> Counter[tuple[frozenset[float], frozenset[bytes]]]:
    return Counter(
        (frozenset(o.point.tolist()), frozenset(v.tobytes() for v in o.outputs.values()))
        for o in outcomes
        if not o.cause
    )


def _silent(_: str) -> None:
    pass
