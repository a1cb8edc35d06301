"""The steps of the loop that do not depend on who makes the runs."""

from dataclasses import replace
from functools import partial

import numpy as np

from surrogate.contracts.design import REPEAT, Batch, StudyState
from surrogate.contracts.model import Effort, FitContext
from surrogate.emulator.output_fits import fit_surrogate
from surrogate.errors import InputError
from surrogate.execution.base import Executor
from surrogate.numerics.threads import threads_for
from surrogate.result.overview import Overview
from surrogate.result.record import Fit, Settings, StopReason
from surrogate.result.result import Result
from surrogate.runs import CONFIRMING, GIVEN, Runs, Status
from surrogate.store.store import Store
from surrogate.store.tally import Tally
from surrogate.study.replicates import noise_probe, points_affordable, replicated
from surrogate.study.schedule import Schedule
from surrogate.study.stopping import Stage, StoppingRule


class Planner:
    """`propose` and `refit` read only their arguments, so they may run in other threads."""

    def __init__(self, store: Store, seeded: bool = False) -> None:
        self.store, self.ledger, self.inputs = store, store.ledger, store.ledger.inputs
        self.schedule, self._seeded = Schedule(store), seeded
        self._rule, self._goal_is_checked = StoppingRule(self.schedule), False
        if (fit := self.fit) is not None and fit.answer is None:
            store.documents["fit"] = fit.answered(self.settings, self.ledger.runs())

    @property
    def settings(self) -> Settings:
        return self.schedule.settings

    @property
    def fit(self) -> Fit | None:
        fit: Fit | None = self.store.documents["fit"]
        return fit

    def check_goal(self) -> None:
        """Against the outputs, as soon as a run has shown them."""
        if self._goal_is_checked or not self.ledger.count(Status.DONE):
            return
        try:
            self.settings.goal.check_runs(self.inputs, self.ledger.runs())
        except InputError as error:
            if self.store.path is None:
                raise
            kept = f"Finished runs are kept in {self.store.path}: mend the goal, and go on there."
            raise InputError(f"{error} {kept}") from None
        self._goal_is_checked = True

    def propose(self, runs: Runs, fit: Fit | None, count: int) -> Batch:
        """About `count` more runs, replicates included."""
        settings = self.settings
        unspent = settings.budget + self.schedule.given - len(runs)
        first = len(runs) == self.schedule.given
        if np.any(runs.pending & runs.confirming):
            return Batch.of(runs.points[:0], 0)  # more runs may not be needed
        if unspent > 0 and (probe := noise_probe(settings, runs, fit, self._seeded)) is not None:
            return Batch.of(runs.points[[probe]], runs.weight[[probe]], REPEAT)
        remaining = points_affordable(settings, unspent, first)
        if remaining <= 0:
            return Batch.of(runs.points[:0], 0)
        points = min(-(-count // (settings.replicates or 1)), remaining)
        rng = np.random.default_rng([settings.seed, len(runs)])
        with threads_for(len(runs)):
            state, known = self._state(runs, fit, remaining), fit.known(runs) if fit else None
            batch = settings.goal.propose(settings.design, known, state, points, rng)
        return replicated(settings, batch, remaining, first)

    def refit(
        self,
        runs: Runs,
        previous: Fit | None,
        effort: Effort,
        executor: Executor | None = None,
    ) -> Fit:
        """Raises TooFewRunsError."""
        if previous and effort == "update":
            effort = self.settings.goal.refit_effort(previous.surrogate.runs, int(runs.done.sum()))
        context = FitContext(effort=effort, seed=self.settings.seed)
        if executor is not None:
            context = replace(context, map=executor.map, scheduler=executor.scheduler)
        start = previous.surrogate if previous else None
        model = self.settings.goal.suited_model(self.settings.model)
        with threads_for(len(runs)):
            surrogate = fit_surrogate(model, self.inputs, runs, start, context)
        if self.settings.inputs_assumed:
            surrogate = surrogate.for_rows_like(runs)
        earlier = [
            step for step in (previous.history if previous else ()) if step[0] < surrogate.runs
        ]
        history = (*earlier, (surrogate.runs, surrogate.error))
        settling = previous.settling if previous else ()
        thorough, failed = effort == "thorough", len(runs.causes)
        fit = Fit(surrogate, history, thorough, failed, None, runs.done, settling)
        with threads_for(len(runs)):
            return fit.answered(self.settings, runs)

    @property
    def stage(self) -> Stage:
        return self._rule.stage(self.fit)

    def plan_confirmation(self) -> range:
        """Put the fit on record, and plan the runs that test it. Drop the queued runs first."""
        assert self.fit is not None
        runs, settings = self.ledger.runs(), self.settings
        first = len(runs) == self.schedule.given
        remaining = points_affordable(settings, self.schedule.unspent, first)
        state = self._state(runs, self.fit, remaining)
        rng = np.random.default_rng([settings.seed, len(runs), 1])
        points = settings.goal.confirming_points(self.fit.known(runs), state, rng)
        fewest = settings.goal.fewest_confirming(self.inputs)
        if remaining >= fewest:  # with the budget for them, only new points can have run out
            fewest = min(fewest, len(points))
        self._rule.put_on_record(self.fit, fewest)
        batch = Batch.of(points if len(points) >= fewest else points[:0], 0, CONFIRMING)
        return self.schedule.plan(replicated(settings, batch, remaining, first))

    def end(self, reason: StopReason | None) -> None:
        self.store.documents["ending"] = reason
        if reason == "tolerance":
            self._rule.close(self._state(self.ledger.runs(), self.fit, 0))
        else:
            self._rule.note_refutation()

    def is_current(self, fit: Fit | None) -> bool:
        counts = self.ledger.count(Status.DONE), self.ledger.count(Status.FAILED)
        if fit is None or (fit.surrogate.runs, fit.failed) != counts:
            return False
        runs = self.ledger.runs()
        return np.array_equal(fit.saw(runs), runs.done)

    def result(self) -> Result:
        runs, store = self.ledger.runs(), self.store
        overview = Overview.of(self.inputs, store.documents, Tally.of(runs), store.path)
        return Result(overview, runs, self.ledger.left_out())

    def _state(self, runs: Runs, fit: Fit | None, remaining: int) -> StudyState:
        settings = self.settings
        earlier = (np.arange(len(runs)) < settings.design_since) & (runs.tag >= 0)
        runs = replace(runs, tag=np.where(earlier | runs.confirming, GIVEN, runs.tag))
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
            most_valuable=partial(settings.goal.most_valuable, fit.surrogate) if fit else None,
        )
