"""The process between a worker and its child. It times runs, records them and clears up after them.

It runs none of the user's code and has a session of its own, so it outlives both a crash of the
simulator below it and `kill -9` of the worker above it, and can always end a run's processes.
"""

import math
import os
import select
import signal
import sys
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import cast

from surrogate.execution.base import BUNDLE, SHARED_FSYNC, Assignment, Interruption, Report
from surrogate.execution.child import (
    FROM_OUTSIDE,
    Child,
    Loaded,
    Log,
    Message,
    RunEnded,
    Waiting,
    cause_of_death,
    unloadable,
    with_output,
)
from surrogate.execution.duration import spoken
from surrogate.execution.mirror import Mirror
from surrogate.execution.processes import adopt_orphans
from surrogate.execution.scratch import Scratch
from surrogate.execution.workplace import failure
from surrogate.runs import Outcome, Request

_JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID")
_SIGNAL_SPREAD = 0.5  # seconds within which a batch system signals all of a job's processes


class StopError(Exception):
    """The run in progress must end now, and is no outcome."""


class Keeper:
    """Serves bundles of runs until its parent leaves.

    The parent sends None to say that the driver is gone: the run in progress then finishes and is
    recorded. If the parent vanishes without a word the run is killed, unless it `is_driver`.
    """

    def __init__(self, parent: Connection, assignment: Assignment, is_driver: bool) -> None:
        self._parent, self._assignment, self._is_driver = parent, assignment, is_driver
        recorder = assignment.recorder
        self._recorder = recorder if recorder and recorder.reachable() else None
        self._in_job = any(name in os.environ for name in _JOB_VARIABLES)
        self._child: Child | None = None
        Scratch.sweep()
        self._scratch = Scratch()
        self._report = Report()
        self._held: list[Outcome] = []
        self._bundle: deque[Request] = deque()
        self._mark = ExitStack()
        self._save_by = self._hand_back_at = math.inf
        self._leaving = self._signalled = False
        self._alarm, self._bell = os.pipe()
        os.set_blocking(self._bell, False)
        signal.set_wakeup_fd(self._bell, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in FROM_OUTSIDE[1:]:
            signal.signal(number, lambda *_: setattr(self, "_signalled", True))

    def serve(self) -> None:
        try:
            self._live_child()  # it loads the simulator while the first points are being chosen
            with suppress(StopError, EOFError, ConnectionError):
                while not (self._leaving or self._signalled):
                    if self._parent in self._ready([self._parent], None):
                        if (bundle := self._parent.recv()) is None:
                            return
                        self._parent.send(self._make(bundle))
        finally:
            self._end_child()
            self._scratch.remove()

    def _make(self, bundle: list[Request]) -> Report:
        self._report, self._bundle = Report(), deque(bundle)
        child = self._live_child()
        self._mark_running()
        try:
            if child.loaded or self._load(child, bundle[0]):
                self._hand_back_at = time.monotonic() + 2 * BUNDLE if bundle[1:] else math.inf
                while self._bundle and self._child and not self._leaving:
                    self._take(self._run(child, self._bundle[0]))
                    self._bundle.popleft()
        finally:
            self._hand_back_at = math.inf
            self._save()
            self._mark.close()
        return self._report

    def _live_child(self) -> Child:
        if self._child and self._child.exit_code() is not None:
            self._end_child()
        private = [self._parent.fileno(), self._alarm, self._bell]
        self._child = self._child or Child(self._assignment.simulator, self._scratch.path, private)
        return self._child

    def _mark_running(self) -> None:
        with self._mark.pop_all():  # the old mark stays until the new one stands
            if self._recorder:
                indices = [request.index for request in self._bundle]
                self._mark.enter_context(self._recorder.running(indices))

    def _hand_back(self) -> None:
        """Runs that were bundled as short have proved slow. Leave the rest to other workers."""
        self._hand_back_at, self._bundle = math.inf, deque([self._bundle[0]])
        self._save()
        self._mark_running()
        report, self._report = self._report, Report()
        with suppress(ConnectionError):
            self._parent.send(replace(report, ongoing=self._bundle[0].index))

    def _load(self, child: Child, first: Request) -> bool:
        message = self._hear(child, math.inf)
        printed = child.take_output()
        if isinstance(message, Loaded):
            child.loaded = message
            return True
        self._end_child()
        if isinstance(message, RunEnded):
            self._take(message.result)
        elif isinstance(message, int):
            cause = unloadable(with_output(cause_of_death(message), printed))
            self._take(Interruption(failure(first, cause, time.time()), fatal=True))
        return False

    def _run(self, child: Child, request: Request) -> Outcome | Interruption | str:
        started, timeout, place = time.time(), self._assignment.timeout, ""
        deadline = time.monotonic() + timeout if timeout else math.inf
        with suppress(ConnectionError):
            child.connection.send(request)
        left = math.inf
        while isinstance(message := self._hear(child, deadline), Log | Waiting):
            if isinstance(message, Log):
                place = f" Its output is in {message.path}."
            elif message.begins:
                left, deadline = min(left, deadline - time.monotonic()), math.inf
            else:
                deadline = time.monotonic() + left
        printed = child.take_output()
        if not isinstance(message, RunEnded) or message.strays:
            self._end_child()

        result: Outcome | Interruption | str
        if isinstance(message, RunEnded):
            result = message.result
            if isinstance(result, Outcome) and result.cause is not None:
                result = replace(result, cause=with_output(result.cause, printed))
        elif isinstance(message, int):
            cause = with_output(f"{cause_of_death(message)}.{place}", printed)
            result = failure(request, cause, started)
            result = Interruption(result) if -message in FROM_OUTSIDE else result
        else:
            cause = f"it was stopped at the timeout of {spoken(timeout or 0)}.{place}"
            return failure(request, with_output(cause, printed), started)
        if isinstance(result, Outcome):
            self._rule_out_cancellation(result, bool(child.loaded and child.loaded.isolated))
        return result

    def _rule_out_cancellation(self, outcome: Outcome, is_program: bool) -> None:
        """A job that is ending may signal the simulator before us, and it may answer with any exit
        code. So wait for our own signal: fully after a failure, and briefly after a program's run.
        """
        if outcome.cause is None and not is_program:
            return
        pause = _SIGNAL_SPREAD if outcome.cause else min(_SIGNAL_SPREAD, outcome.seconds / 100)
        if self._in_job and outcome.seconds > SHARED_FSYNC:
            self._save()
            end = time.monotonic() + pause
            while not self._signalled and (left := end - time.monotonic()) > 0:
                self._ready([], left)
        if self._signalled:
            raise StopError

    def _take(self, result: Outcome | Interruption | str) -> None:
        if isinstance(result, Outcome):
            if not self._held:
                self._save_by = time.monotonic() + SHARED_FSYNC - result.seconds
            self._held.append(result)
            if time.monotonic() >= self._save_by:
                self._save()
            return
        self._end_child()
        if isinstance(result, Interruption):
            self._report.interruption = result
        else:
            self._report.fault = result

    def _hear(self, child: Child, deadline: float) -> Message | int | None:
        """The child's next message, or its exit code, or None at the deadline."""
        sources: list[Connection | int] = [child.connection, child.output]
        while True:
            if time.monotonic() >= self._hand_back_at:
                self._hand_back()
            wake = min(deadline, self._save_by, self._hand_back_at)
            pause = 0 if self._signalled else min(1.0, max(0.0, wake - time.monotonic()))
            ready = self._ready(sources if self._leaving else [*sources, self._parent], pause)
            if child.connection in ready:
                try:
                    return cast(Message, child.connection.recv())
                except EOFError, OSError:
                    sources = []  # it is dying, and its exit code will follow
            if self._signalled:
                raise StopError
            if self._parent in ready:
                self._part()
            if child.output in ready:
                child.read_output()
            code = child.exit_code()
            if code is not None and not (sources and child.connection.poll()):
                return code
            if time.monotonic() >= self._save_by:
                self._save()
            if time.monotonic() >= deadline:
                return None

    def _part(self) -> None:
        self._leaving, may_finish = True, self._is_driver
        with suppress(EOFError, ConnectionError):
            may_finish = self._parent.recv() is None
        if not (may_finish and self._recorder):
            raise StopError

    def _ready(self, sources: list[Connection | int], pause: float | None) -> list[object]:
        ready: list[object] = list(select.select([*sources, self._alarm], [], [], pause)[0])
        if self._alarm in ready:
            os.read(self._alarm, 4096)
        return ready

    def _save(self) -> None:
        held, self._held, self._save_by = self._held, [], math.inf
        if held and self._recorder:
            with suppress(OSError):  # the driver tries in its turn, and reports the cause
                self._recorder.record(held)
                self._report.recorded += held
                return
        self._report.unrecorded += held

    def _end_child(self) -> None:
        if self._child:
            self._child.end()
            self._child = None
            Mirror.salvage(self._scratch.path)


def main() -> None:
    parent = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    adopt_orphans()
    with suppress(EOFError, ConnectionError):
        path, assignment, is_driver = parent.recv()
        sys.path += [folder for folder in path if folder not in sys.path]
        Keeper(parent, assignment, is_driver).serve()


if __name__ == "__main__":
    main()
