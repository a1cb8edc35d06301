"""Checking a study's settings, and opening its store: new, or resumed if nothing forbids that."""

import os
import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import Any

from surrogate.designs.catalogue import as_design
from surrogate.emulator.catalogue import as_model
from surrogate.emulator.markers import as_failure_values
from surrogate.errors import InputError, path_of, whole_number
from surrogate.goals.catalogue import as_goal
from surrogate.inputs import Inputs
from surrogate.result.record import Settings
from surrogate.runs import MOST_RUNS, Status
from surrogate.saved import same
from surrogate.store.ledger import RESERVED, Ledger
from surrogate.store.store import DiskStore, Store

type StoreSetting = str | os.PathLike[str] | bool | None


def checked_settings(
    inputs: Inputs,
    *,
    budget: Any,
    tolerance: Any,
    model: Any,
    design: Any,
    replicates: Any,
    seed: Any,
    least_budget: int,
    goal: Any = None,
    failure_values: Any = "auto",
) -> Settings:
    for name in RESERVED & inputs.variables.keys():
        raise InputError(f'input "{name}": the table of runs needs that name. Choose another.')
    if budget is None:
        raise InputError("budget is missing: give the most simulator runs to spend, such as 100.")
    budget = whole_number("budget", budget, least_budget, MOST_RUNS)
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < float(tolerance) < 1):
        raise InputError(
            "tolerance is a relative error, so it must lie between 0 and 1 (0.01 is 1%), and is "
            f"{tolerance!r}."
        )
    each = None if replicates == "auto" else whole_number('replicates, unless "auto",', replicates)
    if each and budget and budget < 2 * each:
        raise InputError(
            f"A budget of {budget} runs is too small for two points of {each} replicates each. "
            "The budget counts every replicate: raise it."
        )
    goal = as_goal(goal)
    goal.check(inputs, None)
    resolved_design, resolved_model = goal.suited(as_design(design)).resolve(
        as_model(model), inputs
    )
    seed = whole_number("seed", 0 if seed is None else seed, least=0)
    return Settings(
        budget,
        None if tolerance is None else float(tolerance),
        resolved_model,
        resolved_design,
        each,
        seed,
        goal=goal,
        failure_values=as_failure_values(failure_values),
    )


def store_path(store: StoreSetting, name: str) -> Path | None:
    if store is False:
        return None
    if store is None or store is True:
        stem = re.sub(r"[^\w-]", "", name) or "study"
        stamp = f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
        return Path("surrogate-runs") / f"{stem}-{stamp}.zarr"
    if not isinstance(store, str | os.PathLike) or not os.fspath(store) or "://" in str(store):
        raise InputError(f"store must be a folder's path, or False to keep nothing: {store!r}.")
    return path_of(store)


def runs_folder(store: Path) -> Path:
    """Where a program's runs keep their files. "beam.1" and "beam.2" must not share one."""
    store = store.absolute()
    return store.with_name(f"{store.name.removesuffix('.zarr')}.runs")


def open_store(path: Path | None, inputs: Inputs, settings: Settings, patience: float = 0) -> Store:
    """A store that exists keeps its old settings until `adopt`."""
    documents = {"settings": settings, "fit": None, "ending": None}
    if path is None:
        return Store(Ledger(inputs), documents)
    return DiskStore(path, inputs, documents, patience)


def refuse_another_study(
    store: Store, inputs: Inputs, settings: Settings, changed: Sequence[str] = ()
) -> None:
    """Runs of other inputs or of another simulator must never be mixed with these."""
    before: Settings = store.documents["settings"]
    way_out = "Nothing was changed. Name a new store, or undo the change."
    if not same(store.ledger.inputs, inputs):
        raise InputError(
            f"{store.path} holds runs of other inputs: {_difference(store.ledger.inputs, inputs)}. "
            f"{way_out} A new store can take the old runs in with start_from."
        )
    if before.seed != settings.seed and before.budget:
        raise InputError(
            f"{store.path} was built with seed {before.seed}, not {settings.seed}. {way_out}"
        )
    read_anew = settings.simulator and not settings.reading.startswith(before.reading)
    if (changed or read_anew) and (running := store.still_running()):
        raise InputError(
            f"The simulator has changed, but {len(running)} runs that an earlier build of "
            f"{store.path} started are still going. Nothing was changed. Wait for them to end, or "
            "name a new store."
        )
    if changed and store.ledger.count(Status.DONE):
        raise InputError(
            f"{store.path} holds runs of another simulator. What changed: {', '.join(changed)}. "
            f"{way_out} If it still gives the same answers, say so with --same-simulator "
            "(same_simulator=True in Python)."
        )


def adopt(store: Store, settings: Settings) -> None:
    """Go on under new settings, with every run kept."""
    before: Settings = store.documents["settings"]
    same_goal = same(before.goal, settings.goal)
    if not same_goal:
        settings.goal.check_runs(store.ledger.inputs, store.ledger.runs())
    as_planned = same_goal and same(before.design, settings.design)
    since = before.design_since if as_planned else len(store.ledger)
    settings = replace(settings, design_since=since)
    if not settings.simulator:
        settings = replace(settings, simulator=before.simulator, reading=before.reading)
    if not same(before.model, settings.model):
        store.documents["fit"] = None
    if not same_goal:
        fit = store.documents["fit"]
        store.documents |= {"fit": fit and fit.unanswered(), "confirmation": None}
        if baseline := store.documents.get("baseline"):
            store.documents["baseline"] = replace(baseline, fit=baseline.fit.unanswered())
    if not same(before, settings):
        store.documents["settings"], store.documents["ending"] = settings, None


def _difference(old: Inputs, new: Inputs) -> str:
    if list(old.variables) != list(new.variables):
        return f"they were {list(old.variables)}, and are now {list(new.variables)}"
    for name, was in old.variables.items():
        if not same(was, now := new.variables[name]):
            if repr(was) == repr(now):
                return f'"{name}" has another size, unit or covariance now'
            return f'"{name}" was {was}, and is now {now}'
    return "the correlations have changed"
