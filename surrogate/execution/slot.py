"""A place for one run at a time: the handle on a keeper, in a worker or in the driver."""

import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from surrogate.execution import keeper
from surrogate.execution.messages import Assignment, Report
from surrogate.execution.processes import Detached, python_module, thread_limits
from surrogate.runs import Request

_spare: list[tuple[Connection, Detached]] = []


def fork_spare_keeper() -> None:
    """Have a keeper ready for the first slot, which then need not import numpy for itself."""
    ours, theirs = Pipe()

    def keep() -> None:
        ours.close()
        keeper.main()

    with theirs:
        _spare.append((ours, Detached.fork(keep, theirs.fileno())))


class Slot:
    """Dropping the last reference to a slot ends its keeper, too."""

    def __init__(self, assignment: Assignment, in_driver: bool = False) -> None:
        if _spare and assignment.cores == 1:  # a spare's libraries have started with one thread
            self._connection, self._keeper = _spare.pop()
        else:
            self._connection, theirs = Pipe()
            command, limits = python_module(keeper.__name__), thread_limits(assignment.cores)
            with theirs:
                self._keeper = Detached.spawn(command, theirs.fileno(), limits)
        self._sending, self._ending = threading.Lock(), threading.Lock()
        self.ended = False
        self._send((sys.path, assignment, in_driver))

    def start(self, bundle: Sequence[Request]) -> None:
        self._send(list(bundle))

    def report(self, timeout: float | None = None) -> Report | None:
        """What came of the bundle, or None if it is still going. EOFError if the keeper is lost."""
        try:
            if not self._connection.poll(timeout):
                return None
            report: Report = self._connection.recv()
        except (EOFError, OSError):
            log = self.end(ask=False)
            if (self._keeper.exit_code() or 0) <= 0:
                raise EOFError from None
            return Report(fault=f"Runs cannot be made on {socket.gethostname()}:\n{log}")
        return report

    def finish(self) -> None:
        """Let the run in progress finish and be recorded, and start no other."""
        self._send(None)

    def wait(self) -> None:
        self._keeper.exit_code(patience=None)

    def end(self, ask: bool = True) -> str:
        """End the run in progress now. Returns the keeper's last output."""
        with self._ending:
            if self.ended:
                return ""
            self.ended = True
            return self._keeper.end(ask=ask)

    def _send(self, message: object) -> None:
        with self._sending, suppress(OSError):  # a dead keeper is noticed by `report`
            self._connection.send(message)
