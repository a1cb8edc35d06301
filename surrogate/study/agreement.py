"""Noticing that new runs and old ones, resumed or imported, are not of one simulator.

A model of the one group predicts the first runs of the other. Wide misses may be the model's own
fault, so an old run is then made again, and that decides.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import numpy as np

from surrogate.arrays import Integers, Mask, Vector
from surrogate.contracts.design import REPEAT, Batch
from surrogate.errors import BuildError, InputError, TooFewRunsError
from surrogate.goals.question import Question
from surrogate.numerics.groups import equal_rows, nearest_rows
from surrogate.result.record import Baseline, Fit
from surrogate.runs import Runs, Status
from surrogate.store.reading import read_store
from surrogate.study.schedule import Schedule

FIRST_RUNS = 8  # a change on a third of the inputs shows in two of them, four times in five
FAR = 5.0  # standard errors
ROUNDING = 1e-3  # of the output's standard deviation: tables and solvers keep four digits or more
#: Names for the two sides of a conflict, which `start_from` takes below the store's path.
OLD_RUNS, NEW_RUNS = "old-runs", "new-runs"


class Agreement:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._ledger = schedule, schedule.ledger
        self._documents = schedule.store.documents
        self._checked_at = -1

    def begin(self, fit_to: Callable[[Runs], Fit], resumed: bool) -> None:
        """Put a model on record, if runs have just been imported or the study is `resumed`."""
        runs, fit = self._ledger.runs(), self._documents["fit"]
        imported = bool(runs.given[-1:].any())
        if not (imported or resumed) or not runs.done.any():
            return
        if self._baseline and self._surprises(self._baseline, runs)[1].max(initial=0) > FAR:
            return  # an earlier doubt is still open
        given, own = runs.done & runs.given, runs.done & ~runs.given
        old = given if imported else runs.done
        modelled = own if imported and own.sum() > given.sum() else old
        whole = np.array_equal(modelled, runs.done)
        if not old.any() or (whole and not self._schedule.room):
            return
        with suppress(TooFewRunsError):
            if imported or fit is None or not np.array_equal(fit.saw(runs), modelled):
                others = runs.done & ~modelled
                fit = fit_to(replace(runs, status=np.where(others, Status.PENDING, runs.status)))
            if whole:
                self._documents["fit"] = fit
            self._documents["baseline"] = Baseline(replace(fit, seen=modelled), np.flatnonzero(old))

    def doubted(self) -> Batch | None:
        """An old run to make again, if new ones cast doubt. Raises BuildError if it differs."""
        baseline, finished = self._baseline, len(self._ledger) - self._ledger.count(Status.PENDING)
        if baseline is None or finished == self._checked_at:
            return None
        self._checked_at, runs = finished, self._ledger.runs()
        rows, surprise = self._surprises(baseline, runs)
        far = int(np.sum(surprise > FAR))
        if baseline.doubted is None:
            if far < 2 and not (self._schedule.room <= 1 and 2 * far > len(rows)):
                if len(rows) == FIRST_RUNS:
                    self._documents["baseline"] = None
                return None
            old, scaling = baseline.old, self._ledger.inputs.scaling
            worst = scaling(runs.points[[rows[surprise.argmax()]]])
            doubted = int(old[nearest_rows(worst, scaling(runs.points[old]))[0]])
            baseline = self._documents["baseline"] = replace(baseline, doubted=doubted)
        point = runs.points[np.array([baseline.doubted])]
        again = (runs.points == point).all(axis=1)
        again[baseline.old] = False
        if np.any(again & runs.done):
            self._compare(baseline, runs, int(np.argmax(again & runs.done)))
        if np.any(again & ~runs.pending):
            self._documents["baseline"] = None
        elif not self._schedule.room:
            # A question sends its runs to extremes, where a miss is no evidence by itself.
            if not isinstance(self._schedule.settings.goal, Question):
                self._judge_without_repeat(baseline, runs, rows, surprise)
        elif not again.any():
            return Batch.of(point, 0, REPEAT)
        return None

    @property
    def _baseline(self) -> Baseline | None:
        baseline: Baseline | None = self._documents.get("baseline")
        return baseline

    @property
    def _rounding(self) -> float:
        return min(ROUNDING, self._schedule.settings.tolerance or ROUNDING)

    @property
    def _way_out(self) -> str:
        if (store := self._schedule.store.path) is None:
            return "Build again without the old runs."
        return (
            "Every run is kept. Build into a new store, with --start-from (start_from in Python) "
            f"{store / NEW_RUNS} or, if you go back to the old simulator, {store / OLD_RUNS}."
        )

    def _surprises(self, baseline: Baseline, runs: Runs) -> tuple[Integers, Vector]:
        """The first runs that the model has not seen, and its miss of each in standard errors."""
        rows = np.flatnonzero(runs.done & ~baseline.fit.saw(runs))[:FIRST_RUNS]
        misses, expected = baseline.fit.surrogate.misses(runs, rows)
        return rows, (misses / np.maximum(expected, self._rounding / FAR)).max(axis=1)

    def _compare(self, baseline: Baseline, runs: Runs, repeat: int) -> None:
        new = np.setdiff1d(np.flatnonzero(runs.done), baseline.old)
        first, group = equal_rows(runs.points[new])
        for name, fitted in baseline.fit.surrogate.outputs.items():
            was, now = (runs.outputs[name][run] for run in (baseline.doubted, repeat))
            # Two runs differ by √2 times the noise, which only the new ones may show: the old may
            # be averages. Noise taken for detail is in the error.
            apart = runs.outputs[name][new] - runs.outputs[name][new[first[group]]]
            seen = np.sqrt(np.mean(apart**2) * len(new) / max(len(new) - len(first), 1))
            doubt = FAR * max(np.sqrt(2) * fitted.noise, seen)
            doubt += 2 * fitted.rmse + self._rounding * fitted.sd
            if np.sqrt(np.mean((now - was) ** 2)) > doubt and not np.allclose(now, was, 1e-12, 0):
                place = np.unravel_index(np.abs(now - was).argmax(), np.shape(now))
                self._stop(
                    baseline,
                    f"run {repeat} has the inputs of run {baseline.doubted}, and gives "
                    f"{name}{list(map(int, place)) or ''} = {now[place]:.6g} where that gave "
                    f"{was[place]:.6g}. One model cannot serve two simulators. {self._way_out}",
                )

    def _judge_without_repeat(
        self, baseline: Baseline, runs: Runs, rows: Integers, surprise: Vector
    ) -> None:
        """A miss beyond the range of the modelled runs says nothing about the simulator."""
        known, points = runs.points[baseline.fit.saw(runs)], runs.points[rows]
        margin = 2 * np.ptp(known, axis=0) / len(known)  # which a fair sample leaves, at most
        inside = (points >= known.min(axis=0) - margin) & (points <= known.max(axis=0) + margin)
        far = inside.all(axis=1) & (surprise > FAR)
        if 2 * far.sum() > inside.all(axis=1).sum():
            self._stop(
                baseline,
                f"run {rows[far][0]} is {surprise[far][0]:.3g} standard errors from what was "
                "predicted. Every run is kept. Raise the budget: an old run is then made again, "
                "which shows whether the simulator differs.",
            )

    def _stop(self, baseline: Baseline, evidence: str) -> NoReturn:
        """No model of the mixed runs may stay in the store."""
        runs = self._ledger.runs()
        imported = runs.given[baseline.old].all()
        old = "runs made elsewhere (start_from)" if imported else "runs that the store had before"
        conflict = f"The new runs disagree with the {len(baseline.old):,} {old}: {evidence}"
        came_first = baseline.fit.saw(runs)[np.argmax(runs.done)]
        self._documents["fit"] = baseline.fit if came_first else None
        self._documents["baseline"] = replace(baseline, conflict=conflict)
        raise BuildError(conflict)


def side_of(store: Path, side: str) -> Mask:
    """The done runs that are OLD_RUNS, or NEW_RUNS, in a store whose runs disagree."""
    contents = read_store(store)
    baseline, runs = contents.documents.get("baseline"), contents.ledger.runs()
    if baseline is None or not baseline.conflict:
        raise InputError(f"The runs in {store} are not known to disagree. Leave out /{side}.")
    return runs.done & np.isin(np.arange(len(runs)), baseline.old, invert=side == NEW_RUNS)
