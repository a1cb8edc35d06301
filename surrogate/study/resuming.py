"""Going on with a store's runs under the simulator as it is now."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.result.record import Settings
from surrogate.runs import Outcome, Status
from surrogate.simulators.base import Simulator, attempt
from surrogate.store.ledger import Change, Ledger
from surrogate.store.store import Store
from surrogate.study.opening import adopt, refuse_another_study
from surrogate.study.schedule import Schedule
from surrogate.study.stale import fail_stale_runs
from surrogate.study.watch import OtherOutputsError


@contextmanager
def resumed(
    store: Store, inputs: Inputs, settings: Settings, simulator: Simulator, same_simulator: bool
) -> Iterator[None]:
    """Adopt `settings` for a build, or refuse them and change nothing."""
    ledger, before = store.ledger, store.documents["settings"]
    fail_stale_runs(Schedule(store), simulator)
    files, done = dict(ledger.files), ledger.count(Status.DONE)
    edited = {name: now for name in files if (now := simulator.file_digest(name)) != files[name]}
    changed = []
    if not same_simulator:
        old, new = before.simulator, settings.simulator
        changed = simulator.changes_since(old, new) if old else []
        changed += [f"file {name}" for name in edited]
    refuse_another_study(store, inputs, settings, changed)
    if not changed and not settings.reading.startswith(before.reading):
        _read_again(store, simulator, before.reading)
    _accept_files(ledger, edited)
    adopt(store, settings)
    try:
        yield
    except OtherOutputsError:
        # The runs have disproved `same_simulator`, so the store is still the old simulator's.
        if ledger.count(Status.DONE) == done:
            adopted = store.documents["settings"]
            store.documents["settings"] = replace(adopted, simulator=before.simulator)
            ledger.files = files
            store.save()
        raise


def _accept_files(ledger: Ledger, edited: Mapping[str, str | None]) -> None:
    """The user says that these changes alter no answer. None is the digest of a missing file."""
    waiting = [
        outcome
        for outcome in ledger.refused(Status.PENDING)
        if (changed := ledger.changed_files(outcome)) and edited.keys() >= set(changed)
    ]
    # A file that has changed in mid-build, such as a cache, would stop every later build too.
    ledger.unwatched = {name for outcome in waiting for name in ledger.changed_files(outcome)}
    for outcome in waiting:
        ledger.record(outcome)
    ledger.files = {name: digest for name, digest in {**ledger.files, **edited}.items() if digest}


def _read_again(store: Store, simulator: Simulator, reading: str) -> None:
    """Results are to be read in another way: read all finished runs so, or change nothing.

    Where only the reader was mended, runs that left no files stand if the others read as before.
    """
    runs, schedule = store.ledger.runs(), Schedule(store)
    outcomes, gone = [], []
    for index in np.flatnonzero(~runs.pending).tolist():
        request = schedule.request(index)
        outcome = attempt(simulator, request, reread=True)
        if not outcome.cause:
            times = {"started": runs.started[index], "seconds": runs.seconds[index]}
            outcomes.append(replace(outcome, **times))
        elif index not in runs.causes:
            log = simulator.log_of(request)
            if log and log.exists() and not runs.given[index]:
                raise _unreadable(outcome)
            gone.append(outcome)
    done = [outcome for outcome in outcomes if outcome.index not in runs.causes]
    for row, cause in Ledger.of(store.ledger.inputs, done).runs().causes.items():
        raise _unreadable(replace(done[row], cause=cause))
    same = not store.ledger.misfit(done) and all(
        any(np.array_equal(new, old[outcome.index]) for old in runs.outputs.values())
        for outcome in done
        for new in outcome.outputs.values()
    )
    as_before = same and reading in simulator.readings_that_gave(runs.outputs)
    if gone and not as_before:
        raise _unreadable(gone[0])
    if not as_before:
        # The done runs go first, since one that had failed must not set the outputs' form.
        schedule.revise(sorted(outcomes, key=lambda outcome: outcome.index in runs.causes))
    elif mended := [outcome for outcome in outcomes if outcome.index in runs.causes]:
        store.documents["fit"] = None
        store.save()
        store.change(Change.of_outcomes(store.ledger, mended, revise=False))


def _unreadable(outcome: Outcome) -> InputError:
    return InputError(
        f"The results are now read in another way, but run {outcome.index} cannot be read so: "
        f"{outcome.cause} Nothing was changed. Mend how they are read, list the store's own "
        "outputs under outputs, or name a new store."
    )
