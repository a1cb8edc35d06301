"""The only process in which a user's simulator runs, so that a crash or a hang harms no other."""

import faulthandler
import os
import pickle
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NamedTuple

from surrogate.execution import processes
from surrogate.execution.base import Interruption
from surrogate.execution.processes import TAIL, kill_all, offspring
from surrogate.execution.workplace import Workplace
from surrogate.runs import Outcome, Request
from surrogate.simulators.base import Simulator, cause_of
from surrogate.simulators.source import PACKAGE

#: What an administrator, a batch system or the kernel sends. A simulator's own bug raises others.
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1)


class Loaded(NamedTuple):
    """The child's first message."""

    isolated: bool


class Log(NamedTuple):
    """Where the run that is starting keeps its output, in case the child cannot say so later."""

    path: str


class Waiting(NamedTuple):
    """The run begins or ends a wait for its turn at a file, which its timeout does not count."""

    begins: bool


class RunEnded(NamedTuple):
    """The end of a run. Text is the reason why no run can be made."""

    result: Outcome | Interruption | str
    #: Whether the run left processes behind. They are ended, and the child with them.
    strays: bool = False


type Message = Loaded | Log | Waiting | RunEnded


class Child:
    """The keeper's handle on its child. It is forked, so that replacing it takes milliseconds."""

    def __init__(self, simulator: bytes, scratch: Path, foreign_descriptors: list[int]) -> None:
        self.connection, theirs = Pipe()
        self.output, their_output = os.pipe()
        their_lifeline, self._lifeline = os.pipe()
        self._printed = b""
        self._code: int | None = None
        self.loaded: Loaded | None = None
        ours = [*foreign_descriptors, self.connection.fileno(), self.output, self._lifeline]

        def live() -> None:
            _settle_in(ours, their_output, their_lifeline)
            _serve(theirs, simulator, scratch)

        self._pid = processes.fork(live)
        theirs.close()
        os.close(their_output)
        os.close(their_lifeline)
        os.set_blocking(self.output, False)

    def exit_code(self) -> int | None:
        """None while it lives, and minus the signal if one killed it."""
        if self._code is None:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            self._code = os.waitstatus_to_exitcode(status) if pid else None
        return self._code

    def read_output(self) -> None:
        with suppress(BlockingIOError):
            self._printed = (self._printed + os.read(self.output, 1 << 20))[-TAIL:]

    def take_output(self) -> str:
        """The end of what it has printed since the last call."""
        self.read_output()
        printed, self._printed = self._printed, b""
        return printed.decode(errors="replace")

    def end(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)
        kill_all(offspring)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        self.connection.close()
        os.close(self.output)
        os.close(self._lifeline)


def cause_of_death(code: int) -> str:
    if code >= 0:
        return f"the simulator ended its process with exit code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    hint = ", perhaps for using too much memory" if code == -signal.SIGKILL else ""
    return f"the simulator was killed by {name} ({signal.strsignal(-code)}){hint}"


def with_output(cause: str, printed: str) -> str:
    ours = (f'  File "{PACKAGE}', '  File "<frozen ', "Extension modules:")  # in a crash's stack
    lines = [line for line in printed.splitlines() if line.strip() and not line.startswith(ours)]
    return "\n".join([cause, "Its last output:", *lines[-20:]]) if lines else cause


def _settle_in(foreign_descriptors: list[int], output: int, lifeline: int) -> None:
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for number in (*FROM_OUTSIDE[1:], signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    for descriptor in foreign_descriptors:
        os.close(descriptor)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.stdout = sys.stderr  # one line-buffered stream keeps the order, and survives a crash
    faulthandler.enable(all_threads=False, c_stack=False)  # it would crowd out the last output
    processes.adopt_orphans()
    processes.when_closed(lifeline, _end_all)


def _end_all() -> None:
    """The last resort, for when the keeper and its worker are killed together."""
    kill_all(offspring)
    os.killpg(0, signal.SIGKILL)


def _serve(connection: Connection, packed: bytes, scratch: Path) -> None:
    try:
        simulator: Simulator = pickle.loads(packed)
        simulator.load()
        workplace = Workplace(simulator, scratch, lambda begins: connection.send(Waiting(begins)))
    except (Exception, SystemExit) as error:
        connection.send(RunEnded(unloadable(cause_of(error))))
        return
    workplace.start_watching()
    residents = offspring()  # a server that the user's module starts on import is no stray
    connection.send(Loaded(simulator.isolated))
    while True:
        request: Request = connection.recv()
        if log := simulator.log_of(request):
            connection.send(Log(str(log)))
        result = workplace.run(request)
        sys.stderr.flush()
        processes.flush_c_streams()
        connection.send(RunEnded(result, strays=bool(offspring() - residents)))


def unloadable(cause: str) -> str:
    return (
        f"A worker on {socket.gethostname()} could not load the simulator: {cause}\n"
        f"Install what it needs for the workers' Python, {sys.executable}."
    )
