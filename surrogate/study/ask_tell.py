"""`Study`: the same loop and store as `build`, for runs that the user makes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from surrogate.contracts.design import Batch
from surrogate.contracts.model import Effort
from surrogate.errors import BuildError, InputError, TooFewRunsError, whole_number
from surrogate.inputs import Inputs
from surrogate.result.record import StopReason
from surrogate.result.result import Result
from surrogate.runs import Outcome, Request, Status
from surrogate.simulators.base import outcome_of
from surrogate.store.store import Store
from surrogate.study.agreement import Agreement
from surrogate.study.marked import fail_marked_runs
from surrogate.study.opening import (
    StoreSetting,
    adopt,
    checked_settings,
    open_store,
    refuse_another_study,
    store_path,
)
from surrogate.study.planner import Planner
from surrogate.study.progress import Progress
from surrogate.study.stopping import Stage

_PATIENCE = 120  # seconds to wait while another process asks or tells


class Study:
    """Ask for runs, make them in a queue or a laboratory, and tell the results, in any order.

    The settings are those of `build`. The store is read at every call and held only during it, so
    several processes may share a study, and one that is made again goes on where it was.
    """

    def __init__(
        self,
        inputs: Mapping[str, Any] | Inputs,
        *,
        budget: int | None = None,
        tolerance: float | None = None,
        goal: Any = None,
        store: StoreSetting = None,
        correlation: Mapping[tuple[str, str], float] | None = None,
        model: Any = "auto",
        design: Any = "auto",
        replicates: int | Literal["auto"] = "auto",
        seed: int | None = None,
        failure_values: Any = "auto",
    ) -> None:
        self.inputs = Inputs.of(inputs, correlation)
        self._settings = checked_settings(
            self.inputs,
            budget=budget,
            tolerance=tolerance,
            goal=goal,
            model=model,
            design=design,
            replicates=replicates,
            seed=seed,
            failure_values=failure_values,
            least_budget=0,
        )
        self.store = store_path(store, "study")
        self._memory = None if self.store else open_store(None, self.inputs, self._settings)
        with self._planner():
            Progress(shown=store is None).say(f"Store: {self.store}")

    def ask(self, count: int = 1) -> list[Request]:
        """Up to `count` new runs to make, each with its `index`, `values` by name, and `seed`.

        None come once the budget is spent or the tolerance met, or while the design waits for the
        results of `pending` runs.
        """
        count = whole_number("count", count)
        with self._planner() as planner:
            planner.check_goal()
            documents, ledger = planner.store.documents, planner.ledger
            asked, running = planner.schedule.asked, planner.store.still_running()
            schedule = planner.schedule
            unasked = set(ledger.pending(asked).tolist()) - running
            if schedule.plans_are_stale:
                schedule.unplan(unasked)
            if (repeat := _doubted(planner)) is not None:
                schedule.unplan(unasked)
                if schedule.unspent > 0:
                    schedule.plan(repeat)
            if planner.settings.design.adaptive or planner.settings.tolerance:
                with suppress(TooFewRunsError):
                    _refit(planner, "update")
            if planner.stage is not Stage.GO_ON:
                _refit(planner, "thorough")
            if planner.stage is Stage.CONFIRM:
                schedule.unplan(unasked)
                planner.plan_confirmation()
            if planner.stage is Stage.MET:
                return []
            # A design may plan more than was asked for. The rest is handed out later.
            while True:
                waiting = [i for i in ledger.pending(asked).tolist() if i not in running][:count]
                if len(waiting) == count:
                    break
                batch = planner.propose(ledger.runs(), planner.fit, count - len(waiting))
                if not len(batch.points):
                    break
                planner.schedule.plan(batch)
            if waiting:
                documents["asked"], documents["ending"] = waiting[-1] + 1, None
            return [planner.schedule.request(index) for index in waiting]

    def pending(self) -> list[Request]:
        """The runs that were asked for and have not been told."""
        with self._planner() as planner:
            pending = planner.ledger.pending()
            return [
                planner.schedule.request(index)
                for index in pending[pending < planner.schedule.asked].tolist()
            ]

    def tell(self, run: Request | int, outputs: Any = None, *, failure: str | None = None) -> None:
        """Record a run's outputs, as a function would return them, or the cause of its failure."""
        index = run.index if isinstance(run, Request) else whole_number("run", run, least=0)
        if (outputs is None) == (failure is None):
            raise InputError(f'Run {index}: give either its outputs, or failure="the cause".')
        with self._planner() as planner:
            asked = planner.schedule.asked
            if index >= asked or not planner.ledger.is_pending(index):
                why = "has been told already" if index < asked else "was not asked for"
                raise InputError(f"Run {index} {why}. Nothing was changed.")
            point = planner.schedule.request(index).point
            if isinstance(run, Request) and not np.array_equal(run.point, point):
                raise InputError(
                    f"Run {index} is another study's: its inputs differ from this one's."
                )
            if failure is not None:
                outcome = Outcome(index, point, cause=str(failure) or "failed", started=math.nan)
            else:
                outcome = outcome_of(index, point, outputs, math.nan, math.nan)
            if cause := planner.ledger.misfit([outcome]):
                planner.ledger.set_aside(outcome, cause)
                planner.store.save()
                raise InputError(f"Run {index} was not recorded, but set aside. {cause}")
            planner.store.record([outcome])
            planner.check_goal()

    def add(self, table: Any, outputs: Sequence[str] | str | None = None) -> None:
        """Take in a table of runs that were not asked for. They cost no budget."""
        from surrogate.study.given import given_runs

        markers = self._settings.failure_values
        self.record_given(given_runs(table, self.inputs, outputs, markers=markers)[1])

    def record_given(self, outcomes: Sequence[Outcome], inputs_assumed: bool = False) -> None:
        """As `add`, for runs that have been read already, and perhaps gave the inputs' ranges."""
        self._settings = replace(self._settings, inputs_assumed=inputs_assumed)
        with self._planner() as planner:
            planner.schedule.take_given(outcomes)

    def result(self) -> Result:
        """The surrogate of all runs told so far."""
        with self._planner() as planner:
            planner.check_goal()
            _doubted(planner)
            _refit(planner, "thorough")
            planner.end(_ending(planner))
            return planner.result()

    @contextmanager
    def _planner(self) -> Iterator[Planner]:
        store: Store = self._memory or open_store(
            self.store, self.inputs, self._settings, _PATIENCE
        )
        with closing(store):
            refuse_another_study(store, self.inputs, self._settings)
            adopt(store, self._settings)
            try:
                yield Planner(store)
            except BuildError:
                store.save()  # runs that disagree, which the summary must name
                raise
            store.save()


def _doubted(planner: Planner) -> Batch | None:
    fail_marked_runs(planner.store)
    agreement = Agreement(planner.schedule)
    agreement.begin(lambda runs: planner.refit(runs, None, "update"), resumed=False)
    return agreement.doubted()


def _ending(planner: Planner) -> StopReason | None:
    if planner.stage is Stage.MET:
        return "tolerance"
    if planner.ledger.count(Status.PENDING) or planner.stage is Stage.CONFIRM:
        return None
    return None if len(planner.propose(planner.ledger.runs(), planner.fit, 1).points) else "budget"


def _refit(planner: Planner, effort: Effort) -> None:
    fit = planner.fit
    if fit is None or not planner.is_current(fit) or (effort == "thorough" and not fit.thorough):
        planner.store.documents["fit"] = planner.refit(planner.ledger.runs(), fit, effort)
