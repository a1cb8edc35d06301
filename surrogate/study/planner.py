"""The steps of the loop that do not depend on who makes the runs."""

import math
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import replace

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix
from surrogate.designs.base import REPEAT, Batch, StudyState
from surrogate.errors import InputError
from surrogate.execution.base import Executor
from surrogate.models.base import Effort, FitContext
from surrogate.models.gaps import MindingGaps
from surrogate.models.output_fits import fit_surrogate
from surrogate.numerics.threads import threads_for
from surrogate.result.overview import Overview
from surrogate.result.record import Fit, Settings
from surrogate.result.result import Result
from surrogate.runs import GIVEN, MOST_GIVEN_RUNS, Outcome, Request, Runs, Status
from surrogate.store.ledger import Change
from surrogate.store.store import Store
from surrogate.store.tally import Tally
from surrogate.study.replicates import noise_probe, points_affordable, replicated

_FEWEST_TO_TRUST = 12  # finished runs, before any estimate of the error may end a build


class Planner:
    """`propose` and `refit` read only their arguments, so they may run in other threads."""

    def __init__(self, store: Store, seeded: bool = False) -> None:
        self.store, self.ledger, self.inputs = store, store.ledger, store.ledger.inputs
        self.settings: Settings = store.documents["settings"]
        self._seeded = seeded
        self.given = int(self.ledger.runs().given.sum())
        self._retried: list[int] = []

    @property
    def fit(self) -> Fit | None:
        fit: Fit | None = self.store.documents["fit"]
        return fit

    @property
    def unspent(self) -> int:
        """Runs that may still be planned. Those made elsewhere cost nothing."""
        return self.settings.budget + self.given - len(self.ledger)

    @property
    def asked(self) -> int:
        """`Study.ask` has handed out the pending runs before this one, by their numbers."""
        return min(int(self.store.documents.get("asked", 0)), len(self.ledger))

    def propose(self, runs: Runs, fit: Fit | None, count: int) -> Batch:
        """About `count` more runs, replicates included."""
        settings = self.settings
        unspent = settings.budget + self.given - len(runs)
        first = len(runs) == self.given
        probe = noise_probe(settings, runs, self._seeded)
        if unspent > 0 and probe is not None:
            return Batch.of(runs.points[[probe]], runs.weight[[probe]], REPEAT)
        remaining = points_affordable(settings, unspent, first)
        if remaining <= 0:
            return Batch.of(runs.points[:0], 0)
        points = min(-(-count // (settings.replicates or 1)), remaining)
        rng = np.random.default_rng([settings.seed, len(runs)])
        with threads_for(len(runs)):
            batch = settings.design.propose(self._state(runs, fit, remaining), points, rng)
        return replicated(settings, batch, remaining, first)

    def plan(
        self, batch: Batch, start: int | None = None, outcomes: Sequence[Outcome] = ()
    ) -> range:
        """Record runs before they are made, in place of any from `start` on."""
        start = len(self.ledger) if start is None else start
        indices = np.arange(start, start + len(batch.points))
        seeds = _seeds(self.settings.seed, indices)
        numbered = tuple(replace(o, index=start + i) for i, o in enumerate(outcomes))
        self.store.change(Change(start, batch.points, batch.weight, batch.tag, seeds, numbered))
        return range(start, start + len(indices))

    def unplan(
        self, waiting: Container[int], keep: Callable[[Matrix], Mask] | None = None
    ) -> range | None:
        """Drop the `waiting` runs at the table's end: all, or those whose points `keep` refuses.

        Returns the new numbers of those kept, if any was dropped. A run that has been handed out
        is never dropped, or its result would be told under its successor's inputs.
        """
        start, floor = len(self.ledger), self.asked
        while start > floor and start - 1 in waiting and self.ledger.is_pending(start - 1):
            start -= 1
        if start == len(self.ledger):
            return None
        runs = self.ledger.runs()
        rows = start + np.flatnonzero(keep(runs.points[start:]) if keep else [])
        if start + len(rows) == len(runs):
            return None
        kept = self.plan(Batch(runs.points[rows], runs.weight[rows], runs.tag[rows]), start)
        if start < self.settings.design_since:
            self.settings = replace(self.settings, design_since=start)
            self.store.documents["settings"] = self.settings
            self.store.save()  # or after a kill the design would not know its own first runs
        return kept

    @property
    def plans_are_stale(self) -> bool:
        """Whether the runs yet to start were planned for a larger budget, or by another design."""
        return self.unspent < 0 or self.settings.design_since == len(self.ledger)

    def retry_failed(self, asked: bool) -> None:
        """If `asked`, or if the simulator has never worked. Never the runs made elsewhere."""
        runs = self.ledger.runs()
        own = ~runs.given
        failed = np.flatnonzero(runs.failed & own)
        if len(failed) and (asked or not (runs.done & own).any()):
            self.store.save()  # clears the journal of the old failures, which would come back
            self.ledger.retry(failed)
            self._retried = failed.tolist()

    def amend(self, outcome: Outcome) -> None:
        """Put this in the place of its run's earlier outcome."""
        self.store.change(Change.of_outcomes(self.ledger, [outcome], revise=False))

    def revise(self, outcomes: Sequence[Outcome]) -> None:
        """Put these in the place of every finished run's outputs."""
        self.store.documents["fit"] = None
        self.store.save()
        self.store.change(Change.of_outcomes(self.ledger, outcomes, revise=True))

    def take_given(self, outcomes: Sequence[Outcome]) -> None:
        """Add runs made elsewhere, but not those that were added before."""
        runs = self.ledger.runs()
        known = Counter(
            _content(runs.points[i], [v[i] for v in runs.outputs.values() if i not in runs.causes])
            for i in np.flatnonzero(runs.given)
        )
        fresh = []
        for outcome in outcomes:
            content = _content(outcome.point, list(outcome.outputs.values()))
            known[content] -= 1
            if known[content] < 0:
                fresh.append(outcome)
        if not fresh:
            return
        if self.given + len(fresh) > MOST_GIVEN_RUNS:
            raise InputError(f"A study takes at most {MOST_GIVEN_RUNS:,} runs made elsewhere.")
        if cause := self.ledger.misfit(fresh):
            raise InputError(f"The table's runs cannot join those in the store. {cause}")
        points = np.array([outcome.point for outcome in fresh])
        self.plan(Batch.of(points, 0, GIVEN), outcomes=fresh)
        self.given += len(fresh)

    def request(self, index: int) -> Request:
        point, seed = self.ledger.row(index)
        return Request(index, point, self.inputs.values(point), seed)

    def refit(
        self,
        runs: Runs,
        previous: Fit | None,
        effort: Effort,
        executor: Executor | None = None,
    ) -> Fit:
        """Raises TooFewRunsError."""
        context = FitContext(effort=effort, seed=self.settings.seed)
        if executor is not None:
            context = replace(context, map=executor.map, scheduler=executor.scheduler)
        start = previous.surrogate if previous else None
        model = self.settings.model
        if runs.given[runs.done].all():
            model = MindingGaps(model)
        with threads_for(len(runs)):
            surrogate = fit_surrogate(model, self.inputs, runs, start, context)
        earlier = [
            step for step in (previous.history if previous else ()) if step[0] < surrogate.runs
        ]
        history = (*earlier, (surrogate.runs, surrogate.error))
        return Fit(surrogate, history, effort == "thorough", len(runs.causes))

    def meets_tolerance(self, fit: Fit | None) -> bool:
        tolerance = self.settings.tolerance
        if fit is None or tolerance is None:
            return False
        if fit.surrogate.runs < _FEWEST_TO_TRUST and not self._has_every_point(fit):
            return False
        met = fit.surrogate.cautious_error <= tolerance
        return met and not any(map(self.ledger.is_pending, self._retried))

    def is_current(self, fit: Fit | None) -> bool:
        counts = self.ledger.count(Status.DONE), self.ledger.count(Status.FAILED)
        return fit is not None and (fit.surrogate.runs, fit.failed) == counts

    def result(self) -> Result:
        runs, store = self.ledger.runs(), self.store
        return Result(Overview.of(self.inputs, store.documents, Tally.of(runs), store.path), runs)

    def _has_every_point(self, fit: Fit) -> bool:
        """Whether the inputs are all discrete, and the fit has seen each of their combinations."""
        if not self.inputs.discrete.all() or not self.is_current(fit):
            return False
        runs, levels = self.ledger.runs(), [m.levels for m in self.inputs.marginals]
        combinations = math.prod(len(values) for values in levels if values is not None)
        return len(np.unique(runs.points[runs.done], axis=0)) >= combinations

    def _state(self, runs: Runs, fit: Fit | None, remaining: int) -> StudyState:
        settings = self.settings
        if settings.design_since:
            earlier = np.arange(len(runs)) < settings.design_since
            runs = replace(runs, tag=np.where(earlier & (runs.tag >= 0), GIVEN, runs.tag))
        # Runs that came before this design's may be of the same seed, and must not be made again.
        first_own = int(np.argmax(np.append(runs.tag >= 0, True)))
        if fit is not None:
            fitted, values = fit.surrogate.guide(runs)
        else:
            fitted, values = None, np.full(len(runs), np.nan)
            for table in list(runs.outputs.values())[:1]:
                values = np.where(runs.done, table.reshape(len(runs), -1).mean(axis=1), np.nan)
        return StudyState(
            inputs=self.inputs,
            runs=runs,
            values=values,
            model=settings.model,
            fitted=fitted,
            failures=fit.surrogate.failures if fit else None,
            remaining=remaining,
            tolerance=settings.tolerance,
            replicates=settings.replicates,
            seed=settings.seed + first_own * 1_000_003,
        )


def _content(point: object, outputs: Sequence[object]) -> tuple[bytes, frozenset[bytes]]:
    return np.asarray(point).tobytes(), frozenset(np.asarray(v).tobytes() for v in outputs)


def _seeds(study_seed: int, indices: Integers) -> Integers:
    """Distinct for distinct runs, since every step below is one-to-one on 31 bits.

    They fit the signed 32-bit integer that programs read, and have no arithmetic pattern for a
    simple generator to pick up.
    """
    mask = 2**31 - 1
    seeds = (indices + int(np.random.default_rng(study_seed).integers(1, 2**30))) & mask
    for multiplier in (0x2C1B3C6D, 0x297A2D39):
        seeds = ((seeds ^ (seeds >> 15)) * multiplier) & mask
    return seeds ^ (seeds >> 15)
