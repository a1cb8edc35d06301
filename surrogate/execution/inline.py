"""Runs made one after another, with no Dask: in this process, or in one guarded child."""

import io
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any

from surrogate.execution.audit import stop_monitoring
from surrogate.execution.backlog import Backlog
from surrogate.execution.base import (
    SHARED_FSYNC,
    Assignment,
    Executor,
    Interruption,
    Recorder,
    Report,
)
from surrogate.execution.child import with_output
from surrogate.execution.processes import TAIL, flush_c_streams
from surrogate.execution.slot import Slot
from surrogate.execution.workplace import Workplace
from surrogate.runs import Outcome, Request
from surrogate.simulators.base import Simulator


class Inline(Executor):
    """In this process, where a debugger can follow. What runs print goes to standard error."""

    def __init__(self, simulator: Simulator, recorder: Recorder | None) -> None:
        self._simulator, self._recorder, self._backlog = simulator, recorder, Backlog(recorder)
        self._workplace = Workplace(simulator)
        self._held: list[Outcome] = []
        self._saving = threading.Lock()

    def collect(self, timeout: float) -> list[Outcome]:
        end = time.monotonic() + min(timeout, SHARED_FSYNC)
        # The next run may prove slow, and those before it must not wait for it to be saved.
        saver = threading.Timer(1.5 * SHARED_FSYNC, self._save)
        if timeout > 0 and self._recorder and len(self._backlog) > 1:
            saver.start()
        try:
            with self._simulator.in_users_process(), _diverted_output() as echo:
                while timeout > 0 and (bundle := self._backlog.take(most=1)):
                    self._run(bundle[0], echo)
                    if time.monotonic() > end:
                        break
        finally:
            saver.cancel()
            self._save()
        return self._backlog.collect(0)

    def close(self) -> None:
        stop_monitoring()

    def _run(self, request: Request, echo: _Echo) -> None:
        echo.tail = ""
        try:
            result = self._workplace.run(request)
        except BaseException:
            self._backlog.settle([request], Report())
            raise
        if isinstance(result, Interruption):
            self._backlog.settle([request], Report(interruption=result))
        elif isinstance(result, str):
            self._backlog.settle([request], Report(fault=result))
        else:
            if result.cause is not None:
                result = replace(result, cause=with_output(result.cause, echo.tail))
            with self._saving:
                self._held.append(result)

    def _save(self) -> None:
        with self._saving:
            held, self._held = self._held, []
            self._backlog.settle([], Report(unrecorded=held))


class Guarded(Executor):
    """In a child process, for a simulator that has a timeout or starts programs."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment, self._backlog = assignment, Backlog(assignment.recorder)
        self._slot = Slot(assignment, in_driver=True)
        self._bundle: list[Request] = []

    def collect(self, timeout: float) -> list[Outcome]:
        if timeout > 0 and not self._bundle and (bundle := self._backlog.take()):
            if self._slot.ended:
                self._slot = Slot(self._assignment, in_driver=True)
            self._bundle = bundle
            self._slot.start(bundle)
        try:
            if self._bundle and (report := self._slot.report(timeout)):
                self._bundle = self._backlog.settle(self._bundle, report)
        except EOFError:
            bundle, self._bundle = self._bundle, []
            self._backlog.lose(bundle)
        return self._backlog.collect(0)

    def close(self) -> None:
        self._slot.end()


class _Echo(io.TextIOBase):
    """Passes text on to standard error, which a progress bar makes room for, and keeps its end."""

    encoding = "utf-8"
    tail = ""

    def write(self, text: str) -> int:
        self.tail = (self.tail + text)[-TAIL:]
        return sys.stderr.write(text)

    def flush(self) -> None:
        if not sys.stderr.closed:
            sys.stderr.flush()

    def fileno(self) -> int:
        return 2

    @property
    def buffer(self) -> Any:
        return sys.stderr.buffer


@contextmanager
def _diverted_output() -> Iterator[_Echo]:
    """Keeps standard output for results, from compiled code as well as from Python."""
    echo, kept = _Echo(), os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(echo):
            yield echo
    finally:
        flush_c_streams()
        os.dup2(kept, 1)
        os.close(kept)
