"""A build's progress on standard error: a live bar in a terminal, plain lines anywhere else."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from surrogate.analysis.estimate import Estimate
from surrogate.runs import Status
from surrogate.study.planner import Planner

if TYPE_CHECKING:
    import rich.progress

_FIRST_LINE = 2.0  # seconds; the gaps between lines then grow, so that a long job's log stays short
_LONGEST_GAP = 300.0


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._bar: rich.progress.Progress | None = None
        self._started = self._updated = time.monotonic()
        self._finished_before: int | None = None
        self._pace_from: tuple[float, int] | None = None  # a time, and the runs finished by then
        self._given_failures = 0
        self._last_counts = ""

    def say(self, words: str) -> None:
        if self._shown:
            print(words, file=sys.stderr, flush=True)

    def update(
        self, planner: Planner, slots: int = 1, inherited: int = 0, last: bool = False
    ) -> None:
        ledger, budget, now = planner.ledger, planner.settings.budget, time.monotonic()
        finished = len(ledger) - ledger.count(Status.PENDING) - planner.schedule.given
        if self._finished_before is None:
            runs = ledger.runs()
            self._finished_before = finished
            self._given_failures = int((runs.failed & runs.given).sum())
        if self._pace_from is None and finished > self._finished_before:
            self._pace_from = now, finished  # starting the workers says nothing of the pace
        elapsed, live = now - self._started, sys.stderr.isatty()
        gap = 0.1 if live else min(max(_FIRST_LINE, elapsed / 4), _LONGEST_GAP)
        if not self._shown or (now - self._updated < gap and not last):
            return
        self._updated = now
        failed = ledger.count(Status.FAILED) - self._given_failures
        parts = [f"{finished:,}/{budget:,} runs", f"{failed:,} failed"]
        answer = planner.fit and planner.fit.answer
        if answer and (headline := answer.headline()):
            parts.append(f"{headline.name} {Estimate(*headline[1:4])!r}")
        elif planner.fit:
            parts.append(f"error {planner.fit.surrogate.error:.2g}")
        if inherited:
            parts.append(f"waiting for {inherited} that an earlier build started")
        counts = ", ".join(parts)
        since, before = self._pace_from or (now, finished)
        # Runs that start together end together, so a pace needs a second round of them.
        if finished - before >= max(slots, 1) and finished < budget and not last:
            left = timedelta(
                seconds=round((now - since) / (finished - before) * (budget - finished))
            )
            parts.append(f"{'up to' if planner.settings.tolerance else 'about'} {left} left")
        if live:
            self._draw(finished, budget, ", ".join(parts))
        elif counts != self._last_counts:
            self._last_counts = counts
            self.say(f"[{timedelta(seconds=round(elapsed))}] {', '.join(parts)}")

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _draw(self, finished: int, budget: int, words: str) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, SpinnerColumn

            columns = SpinnerColumn(), BarColumn(bar_width=24), "{task.description}"
            self._bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
            self._bar.add_task(words)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=finished, total=budget, description=words)
