"""When to refit, when to choose more points, and when to stop."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress

from surrogate.contracts.design import Batch
from surrogate.contracts.model import Effort
from surrogate.errors import BuildError, TooFewRunsError
from surrogate.execution.base import Executor
from surrogate.goals.question import Question
from surrogate.result.record import Fit, StopReason
from surrogate.runs import Runs, Status
from surrogate.simulators.base import Simulator
from surrogate.study.agreement import Agreement
from surrogate.study.background import Background
from surrogate.study.interrupts import Interrupts
from surrogate.study.marked import fail_marked_runs
from surrogate.study.planner import Planner
from surrogate.study.progress import Progress
from surrogate.study.run_queue import RunQueue
from surrogate.study.stale import fail_stale_runs
from surrogate.study.stopping import Stage


class Loop:
    """Fits and proposals run in two threads of their own, so neither holds up a run's record.

    With a blocking executor they take turns with the runs instead, and a seed fixes the result.
    """

    def __init__(
        self,
        planner: Planner,
        simulator: Simulator,
        executor: Executor,
        batch: int | None,
        interrupts: Interrupts,
        progress: Progress,
    ) -> None:
        self._planner, self._executor, self._batch = planner, executor, batch
        self._simulator, self._interrupts, self._progress = simulator, interrupts, progress
        self._ledger, self._adaptive = planner.ledger, planner.settings.design.adaptive
        self._runs = RunQueue(planner.schedule, executor)
        self._agreement = Agreement(planner.schedule)
        self._fitting: Background[Fit] = Background(threaded=not executor.blocking)
        self._proposing: Background[Batch] = Background(threaded=not executor.blocking)
        # How many runs had finished when the last fit was started, and when the last to end was.
        self._fit_started_at = self._fitted_at = 0
        # What was known when the design last had nothing to propose.
        self._asked_at = self._idle_at = (-1, -1)

    def run(self) -> StopReason:
        try:
            return self._until_done()
        except KeyboardInterrupt:
            self._progress.say("Stopping. The finished runs are kept, and will be fitted.")
            self._runs.withdraw()
            with suppress(BuildError):
                self._runs.collect(0)
            return "interrupted"
        except Exception:
            # Runs that are under way have been half paid for: let them end, and keep them.
            with suppress(BuildError, KeyboardInterrupt):
                self._drain()
            raise

    def _until_done(self) -> StopReason:
        planner, runs = self._planner, self._runs
        planner.check_goal()
        runs.drop_stale()
        fail_marked_runs(planner.store)
        self._agreement.begin(self._fit_to, resumed=True)
        if self._fit_is_final(thorough=False):
            self._fit_started_at = self._fitted_at = self._finished
        while True:
            self._interrupts.check()
            self._repeat_a_doubted_run()
            if planner.stage is not Stage.GO_ON and self._tolerance_holds():
                runs.drop_queued()
                return "tolerance"
            self._feed()
            if self._fit_due():
                self._start_fit("update")
            self._take_fit()
            if planner.stage is not Stage.GO_ON:
                continue
            if count := self._runs_wanted():
                self._start_proposal(count)
            if self._proposing.ready:
                self._take_proposal()
            self._feed()
            if not runs.unfinished and not self._proposing.busy and self._nothing_to_propose():
                runs.watch.check(nothing_left=True)
                if self._repeat_a_doubted_run():
                    continue
                self._final_fit()
                if planner.stage is Stage.GO_ON:
                    return "budget"
            self._wait()
            planner.check_goal()
            runs.watch.check()
            runs.save_if_due()

    def _tolerance_holds(self) -> bool:
        """By a thorough fit, and still when the last runs are in. Plans the confirmation if due."""
        planner = self._planner
        self._runs.withdraw()
        self._final_fit()
        if planner.stage is not Stage.GO_ON:
            self._drain()
            if self._repeat_a_doubted_run():
                return False
            self._final_fit()
        if planner.stage is Stage.CONFIRM:
            self._make_room()
            self._runs.add(planner.plan_confirmation())
        return planner.stage is Stage.MET

    def _repeat_a_doubted_run(self) -> bool:
        if (batch := self._agreement.doubted()) is None:
            return False
        self._make_room()
        if self._planner.schedule.unspent <= 0:
            return False
        self._runs.add(self._planner.schedule.plan(batch))
        return True

    def _make_room(self) -> None:
        """Give up the design's runs that have not started, for others that come first."""
        self._runs.withdraw()
        if self._proposing.busy:
            self._proposing.take()
        self._runs.drop_queued()

    @property
    def _finished(self) -> int:
        return len(self._ledger) - self._ledger.count(Status.PENDING)

    def _feed(self) -> None:
        if not self._executor.blocking:
            self._runs.feed()
        elif not self._runs.in_flight:
            # Stop at the next refit, so that where a tolerance is met does not depend on the clock.
            until_fit = None if self._adaptive else self._next_fit() - self._finished
            if until_fit is not None and self._ledger.count(Status.DONE) < 2:
                until_fit = max(until_fit, 1)  # no fit can be made yet
            self._runs.feed(until_fit)

    def _wait(self) -> None:
        thinking = self._fitting.busy or self._proposing.busy
        if self._runs.in_flight or self._runs.inherited or thinking:
            self._runs.collect(0.01 if thinking else 0.2, self._interruptible())
            fail_stale_runs(self._planner.schedule, self._simulator)
        self._progress.update(self._planner, self._executor.slots, len(self._runs.inherited))

    def _interruptible(self) -> AbstractContextManager[None]:
        return self._interrupts.allowed() if self._executor.blocking else nullcontext()

    def _begin[T](self, background: Background[T], work: Callable[[], T]) -> None:
        if len(self._ledger) and not self._executor.blocking:
            # Parts of scipy import one another, and two threads that start on different parts can
            # deadlock. This one imports the rest. The first runs need not wait for it.
            import scipy.stats  # noqa: F401
        with self._interruptible():
            background.start(work)

    def _drain(self) -> None:
        self._runs.withdraw()
        while self._runs.in_flight:
            self._interrupts.check()
            self._wait()

    def _next_fit(self) -> int:
        """A design that needs no model gets one only to show progress and to test the tolerance."""
        last = self._fit_started_at
        if self._adaptive:
            return last + max(1, last // 40)
        if self._planner.settings.tolerance is None and not self._ledger.count(Status.FAILED):
            return max(16, 2 * last)
        return max(12, last + max(4, last // 8))

    def _fit_due(self) -> bool:
        fresh = self._finished > self._fit_started_at and self._ledger.count(Status.DONE) > 1
        if self._fitting.busy or not fresh:
            return False
        if not self._runs.unfinished:
            if self._planner.schedule.unspent <= 0:
                return False  # the final fit comes next
            if self._adaptive and self._idle_at[0] == self._finished:
                return True  # the design waits for it
        if self._adaptive and self._executor.blocking and self._runs.unfinished:
            return False
        return self._finished >= self._next_fit()

    def _start_fit(self, effort: Effort) -> None:
        fail_marked_runs(self._planner.store)
        runs, previous = self._ledger.runs(), self._planner.fit
        self._fit_started_at = self._finished
        self._begin(
            self._fitting, lambda: self._planner.refit(runs, previous, effort, self._executor)
        )

    def _take_fit(self) -> TooFewRunsError | None:
        if not self._fitting.ready:
            return None
        self._fitted_at = self._fit_started_at
        try:
            fit = self._planner.store.documents["fit"] = self._fitting.take()
        except TooFewRunsError as error:
            return error
        failures = fit.surrogate.failures
        if failures is not None and not self._proposing.busy:
            self._runs.drop_queued(keep=lambda points: ~failures.contains(points))
        return None

    def _fit_is_final(self, thorough: bool = True) -> bool:
        fit = self._planner.fit
        return fit is not None and self._planner.is_current(fit) and fit.thorough >= thorough

    def _final_fit(self) -> None:
        self._await_fit()
        if not self._fit_is_final():
            self._planner.store.save(self._runs.in_flight)
            self._start_fit("thorough")
            if error := self._await_fit():
                raise BuildError(f"The runs are kept, but no model could be fitted. {error}")

    def _fit_to(self, runs: Runs) -> Fit:
        self._begin(
            self._fitting, lambda: self._planner.refit(runs, None, "update", self._executor)
        )
        self._wait_while_fitting()
        return self._fitting.take()

    def _await_fit(self) -> TooFewRunsError | None:
        self._wait_while_fitting()
        return self._take_fit()

    def _wait_while_fitting(self) -> None:
        while self._fitting.busy and not self._fitting.ready:
            self._interrupts.check()
            self._wait()

    def _nothing_to_propose(self) -> bool:
        if self._planner.schedule.unspent <= 0:
            return True
        seen_all = self._fitted_at == self._finished or self._ledger.count(Status.DONE) < 2
        return self._idle_at == (self._finished, self._fitted_at) and (
            seen_all or not self._adaptive
        )

    def _runs_wanted(self) -> int:
        """How many runs to ask the design for now."""
        stuck = self._idle_at == (self._finished, self._fitted_at)
        if self._proposing.busy or self._planner.schedule.unspent <= 0 or stuck:
            return 0
        unfinished, slots = self._runs.unfinished, self._executor.slots
        least = self._planner.settings.goal.least_batch(self._finished)
        if self._executor.blocking:
            return 0 if unfinished else self._batch or least
        has_tolerance = self._planner.settings.tolerance is not None
        if not self._adaptive and not has_tolerance:
            wanted = 2 * self._executor.capacity - unfinished
            return self._batch or max(least, wanted) if wanted > 0 else 0
        # Enough in hand to cover the runs that end while the next points are being chosen, and no
        # more: a point chosen later is chosen better.
        spare = slots
        if self._runs.run_seconds is not None:
            ending = slots * (self._proposing.seconds + 0.5) / max(self._runs.run_seconds, 1e-6)
            spare = math.ceil(min(3 * ending, 2 * slots))
        unseen = len(self._ledger) - self._fitted_at
        if self._adaptive and isinstance(self._planner.settings.goal, Question):
            # A question needs so few runs that a worker had better wait for a fit than run blind.
            wanted = slots + min(spare, (slots + 1) // 2) + least - 1
            if unfinished >= wanted or (unseen >= wanted and self._fitting.busy):
                return 0
            return self._batch or wanted - unfinished
        if unfinished >= slots + spare:
            return 0
        most_unseen = (3 if has_tolerance else 5) * slots + self._finished // 8
        if not has_tolerance and (self._runs.run_seconds or 0) > 1:
            most_unseen *= 2  # a fit that is slow for once should not idle the workers
        if unseen > most_unseen and (self._fitting.busy or unfinished):
            return 0  # runs are quicker than fits, and the design would go on blind
        return self._batch or max(least, slots + 2 * spare - unfinished)

    def _start_proposal(self, count: int) -> None:
        runs, fit = self._ledger.runs(), self._planner.fit
        self._asked_at = (self._finished, self._fitted_at)
        self._begin(self._proposing, lambda: self._planner.propose(runs, fit, count))

    def _take_proposal(self) -> None:
        batch = self._proposing.take()
        if len(batch.points):
            self._runs.add(self._planner.schedule.plan(batch))
        else:
            self._idle_at = self._asked_at
