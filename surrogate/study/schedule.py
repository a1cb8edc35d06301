"""Every change to a study's table of runs: planning, dropping, retrying and importing them."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import replace

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix
from surrogate.contracts.design import Batch
from surrogate.errors import InputError
from surrogate.numerics.copies import with_copies_restored
from surrogate.result.record import Settings
from surrogate.runs import GIVEN, MOST_GIVEN_RUNS, Outcome, Request, Status
from surrogate.store.aside import by_form
from surrogate.store.ledger import Change, Ledger
from surrogate.store.store import Store
from surrogate.study.marked import marked_outcomes


class Schedule:
    """The runs that a study has made and means to make, within its budget."""

    def __init__(self, store: Store) -> None:
        self.store, self.ledger, self.inputs = store, store.ledger, store.ledger.inputs
        self.given = int(self.ledger.runs().given.sum())
        self._retried: list[int] = []

    @property
    def settings(self) -> Settings:
        settings: Settings = self.store.documents["settings"]
        return settings

    @property
    def retrying(self) -> bool:
        """Whether failed runs that were to be made again are still pending."""
        return any(map(self.ledger.is_pending, self._retried))

    @property
    def unspent(self) -> int:
        """Runs that may still be planned. Those made elsewhere cost nothing."""
        return self.settings.budget + self.given - len(self.ledger)

    @property
    def room(self) -> int:
        """How many more runs may finish: those pending, and those that may still be planned."""
        return max(self.unspent + self.ledger.count(Status.PENDING), 0)

    @property
    def asked(self) -> int:
        """`Study.ask` has handed out the pending runs before this one, by their numbers."""
        return min(int(self.store.documents.get("asked", 0)), len(self.ledger))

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
            self.store.documents["settings"] = replace(self.settings, design_since=start)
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
        if not asked and runs.done.any():  # those that only differ from a table's did work
            failed = np.setdiff1d(failed, [o.index for o in self.ledger.refused(Status.FAILED)])
        if len(failed) and (asked or not (runs.done & own).any()):
            self.store.save()  # clears the journal of the old failures, which would come back
            self.ledger.retry(failed)
            self._retried = failed.tolist()

    def drop_lone_first_run(self) -> None:
        """The first run sets the outputs' form, unless two agree on another before any joins it."""
        ledger = self.ledger
        if self.given or ledger.count(Status.DONE) != 1 or not ledger.aside:
            return
        self.store.save()  # the journal may be ahead
        others = max(by_form(ledger.refused(Status.FAILED)), key=len, default=[])
        if ledger.count(Status.DONE) == 1 < Ledger.of(self.inputs, others).count(Status.DONE):
            first = ledger.outcome(int(np.argmax(ledger.runs().done)))
            self.store.change(Change.of_outcomes(ledger, [*others, first], revise=True))

    def revise(
        self, outcomes: Sequence[Outcome], reason: str = "The results were read in another way."
    ) -> None:
        """Put these in the place of every done run's outputs. Any that they lack are set aside."""
        revised = Ledger.of(self.inputs, outcomes).runs()
        rows = {outcome.index: row for row, outcome in enumerate(outcomes) if revised.done[row]}
        for index in np.flatnonzero(self.ledger.runs().done).tolist():
            old = self.ledger.outcome(index)
            if index not in rows or not all(
                name in revised.outputs
                and np.array_equal(values, revised.outputs[name][rows[index]])
                for name, values in old.outputs.items()
            ):
                self.ledger.set_aside(old, reason)
        self.store.documents |= dict.fromkeys(["fit", "confirmation", "baseline"])
        self.store.save()
        self.store.change(Change.of_outcomes(self.ledger, outcomes, revise=True))

    def take_given(self, outcomes: Sequence[Outcome]) -> None:
        """Add runs made elsewhere, but not those that were added before."""
        runs, marked = self.ledger.runs(), marked_outcomes(self.ledger)
        known = Counter(
            _content(marked[i].point, list(marked[i].outputs.values()))
            if i in marked
            else _content(
                runs.points[i], [v[i] for v in runs.outputs.values() if i not in runs.causes]
            )
            for i in np.flatnonzero(runs.given).tolist()
        )
        if len(runs) and outcomes:
            both = with_copies_restored(np.vstack([runs.points, *(o.point for o in outcomes)]))
            outcomes = [
                replace(o, point=x) for o, x in zip(outcomes, both[len(runs) :], strict=True)
            ]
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
