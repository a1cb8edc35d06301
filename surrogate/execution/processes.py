"""Starting processes out of the terminal's reach, and ending them with all that they started."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

import psutil

TAIL = 3000  # bytes of a log that go into a message
_PR_SET_CHILD_SUBREAPER = 36
_C = ctypes.CDLL(None)


def python_module(name: str) -> list[str]:
    """The command for one of our modules. -P keeps the user's files from shadowing libraries."""
    return [sys.executable, "-P", "-m", name]


def thread_limits(cores: int) -> dict[str, str]:
    libraries = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
    return {f"{library}_NUM_THREADS": str(cores) for library in libraries}


class Detached:
    """A process in a session of its own, where Ctrl-C does not reach it, with its output kept."""

    def __init__(
        self,
        command: Sequence[str],
        stdin: int = subprocess.PIPE,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            bufsize=0,
            stdin=stdin,
            stdout=self._log,
            stderr=self._log,
            env={**os.environ, **(environment or {})},
            start_new_session=True,
        )

    def tell(self, text: str) -> None:
        """Write to its standard input, which other users cannot read as they can a command line."""
        assert self.process.stdin
        with suppress(BrokenPipeError):  # its death is noticed, with its log, by whoever polls it
            self.process.stdin.write(text.encode())

    def end(self, ask: bool = True) -> str:
        """Give it a moment to end, then kill the rest of its session. Returns its last output."""
        if ask:
            self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(3)
        kill_all(lambda: _session(self.process.pid))
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()
        with self._log:
            return tail(self._log)


def tail(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - TAIL))
    return log.read().decode(errors="replace").strip()


def flush_c_streams() -> None:
    _C.fflush(None)


def adopt_orphans() -> None:
    """Become the parent of any descendant that loses its own, so that a daemon cannot hide."""
    if sys.platform == "linux":
        _C.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def offspring() -> set[int]:
    """Every live process that descends from this one."""
    with suppress(ChildProcessError):
        # Having no child is the rule, and this finds that out a thousand times faster than psutil.
        if sys.platform == "linux":
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return {child.pid for child in psutil.Process().children(recursive=True) if _lives(child)}
    return set()


def kill_all(find: Callable[[], set[int]]) -> None:
    """Kill what `find` returns, again and again, since a process may fork while we look."""
    for _ in range(200):  # one that is stuck in the kernel dies when it comes out
        if not (found := find()):
            return
        for pid in found:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def when_closed(pipe: int, action: Callable[[], object]) -> None:
    """Act when the process at the other end of `pipe` is gone, however it went."""

    def watch() -> None:
        os.read(pipe, 1)
        action()

    threading.Thread(target=watch, daemon=True).start()


def _session(leader: int) -> set[int]:
    """The live processes of a session, and their descendants that have left it."""
    members: set[int] = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid not in members and os.getsid(pid) == leader:
                process = psutil.Process(pid)
                members.update(p.pid for p in [process, *process.children(True)] if _lives(p))
    return members


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False
