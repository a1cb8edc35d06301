"""When a tolerance is met: the one rule of `build` and `Study`.

A model knows nothing of a regime that no run has touched, so its own word is not enough. Once its
answer to the goal is within the tolerance, it is put on record, and fresh runs test it. The
tolerance is met when the runs since bear it out, and the goal accepts the answer from all the runs.
"""

import math
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from surrogate.arrays import Integers
from surrogate.contracts.design import StudyState
from surrogate.designs import confirming
from surrogate.goals.base import Answer, Goal
from surrogate.result.record import Confirmation, Fit
from surrogate.runs import Runs, Status
from surrogate.study.schedule import Schedule

FEWEST_TO_TRUST = 12  # finished runs, before any estimate of the error counts


class Stage(Enum):
    GO_ON = auto()  # with the design's runs, or with confirming runs that are pending
    CONFIRM = auto()
    MET = auto()


class StoppingRule:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._ledger = schedule, schedule.ledger
        self._documents = schedule.store.documents
        self._known: tuple[object, Stage] = (None, Stage.GO_ON)

    def stage(self, fit: Fit | None) -> Stage:
        tolerance, ledger = self._schedule.settings.tolerance, self._ledger
        if fit is None or fit.answer is None or tolerance is None or fit.answer.error > tolerance:
            return Stage.GO_ON
        facts = (*self._documents.values(), len(ledger), ledger.count(Status.PENDING))
        if facts != self._known[0]:
            self._known = facts, self._stage(fit, fit.answer, ledger.runs(), tolerance)
        return self._known[1]

    def put_on_record(self, fit: Fit, fewest: int) -> None:
        """Before at least `fewest` confirming runs are planned."""
        tolerance = self._schedule.settings.tolerance or 0.0
        least = self._confirmation.least_errors if self._confirmation else {}
        start = len(self._ledger)
        claim = Confirmation(fit.surrogate, tolerance, start, fewest, None, least, fit.answer)
        self._documents["confirmation"] = claim
        self._schedule.store.save()

    def close(self, state: StudyState) -> None:
        """The tolerance is met: note what could still hide, and drop the model on record."""
        if (passed := self._confirmation) is not None and passed.claim is not None:
            hidden = confirming.untouched_share(state, np.random.default_rng(state.seed))
            runs = self._ledger.runs()
            count = int(np.sum(runs.done & runs.confirming))
            self._documents["confirmation"] = Confirmation(
                None, passed.tolerance, passed.start, count, hidden
            )

    def note_refutation(self) -> None:
        """While the model on record stands refuted, its misses bound the stated error below."""
        test, runs = self._confirmation, self._ledger.runs()
        if test is not None and test.claim is not None and len(fresh := _since(test, runs)):
            least = self._schedule.settings.goal.least_errors(
                test.claim, runs, fresh, test.tolerance
            )
            self._documents["confirmation"] = replace(test, least_errors=least)

    @property
    def _confirmation(self) -> Confirmation | None:
        confirmation: Confirmation | None = self._documents.get("confirmation")
        return confirmation

    def _stage(self, fit: Fit, answer: Answer, runs: Runs, tolerance: float) -> Stage:
        if self._schedule.retrying or np.any(runs.pending & runs.confirming):
            return Stage.GO_ON
        goal = self._schedule.settings.goal
        within = Stage.MET if goal.is_met(answer, tolerance) else Stage.GO_ON
        if self._has_every_point(runs):
            return within
        if fit.surrogate.runs < FEWEST_TO_TRUST:
            return Stage.GO_ON
        baseline = self._documents.get("baseline")
        if baseline is not None and baseline.doubted is not None:
            return Stage.GO_ON  # until a repeat shows whether the runs are of one simulator
        last, price = self._confirmation, goal.fewest_confirming(self._ledger.inputs)
        if last is not None and last.tolerance <= tolerance:
            held = last.answer is None or goal.has_held(last.answer, answer, tolerance)
            if held and _has_passed(last, goal, runs, tolerance):
                return within
            since = (~runs.pending & (runs.tag >= 0))[last.start :]
            refuted = last.start == len(runs) or np.any(runs.confirming[last.start :])
            if refuted and since.sum() < min(confirming.FEWEST, price):
                return Stage.GO_ON  # the design first looks into what the model got wrong
        price *= self._schedule.settings.replicates or 1
        return Stage.CONFIRM if self._schedule.room >= price else Stage.GO_ON

    def _has_every_point(self, runs: Runs) -> bool:
        """Whether the inputs are all discrete, and each of their combinations has been run."""
        inputs = self._ledger.inputs
        if not inputs.discrete.all():
            return False
        combinations = math.prod(len(m.levels) for m in inputs.marginals if m.levels is not None)
        return len(np.unique(runs.points[~runs.pending], axis=0)) >= combinations


def _has_passed(test: Confirmation, goal: Goal, runs: Runs, tolerance: float) -> bool:
    """Whether enough confirming runs have ended, and the runs since bear out the claim."""
    if test.claim is None:
        return True
    checks = (np.arange(len(runs)) >= test.start) & runs.confirming
    # Runs at the extremes often fail, but a failed run confirms nothing.
    if checks.sum() < test.runs or np.sum(checks & runs.done) < min(test.runs, checks.sum() / 2):
        return False
    return goal.is_borne_out(test.claim, runs, _since(test, runs), tolerance)


def _since(test: Confirmation, runs: Runs) -> Integers:
    """The study's own finished runs that came after the model on record."""
    return test.start + np.flatnonzero((runs.done & ~runs.given)[test.start :])
