"""Starting processes out of the terminal's reach, and ending them with all that they started."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Self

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

    def __init__(self, process: psutil.Process, log: IO[bytes]) -> None:
        self._process, self._log = process, log

    @classmethod
    def spawn(
        cls,
        command: Sequence[str],
        environment: Mapping[str, str],
        stdin: int = subprocess.PIPE,
    ) -> Self:
        log = tempfile.TemporaryFile()  # noqa: SIM115
        streams = {"stdin": stdin, "stdout": log, "stderr": log, "bufsize": 0}
        return cls(psutil.Popen(command, env=environment, start_new_session=True, **streams), log)

    @classmethod
    def fork(cls, main: Callable[[], object], stdin: int) -> Self:
        """Starts at once, with what is imported already. Only for a process with one thread."""
        log = tempfile.TemporaryFile()  # noqa: SIM115

        def detached() -> None:
            os.setsid()
            for target, source in enumerate((stdin, log.fileno(), log.fileno())):
                os.dup2(source, target)
            os.close(stdin)
            main()

        return cls(psutil.Process(fork(detached)), log)

    def tell(self, text: str) -> None:
        """Write to its standard input, which other users cannot read as they can a command line."""
        with suppress(BrokenPipeError):  # its death is noticed, with its log, by whoever polls it
            self._process.stdin.write(text.encode())

    def exit_code(self, patience: float | None = 0) -> int | None:
        """None while it lives, and minus the signal if one killed it."""
        with suppress(psutil.TimeoutExpired):
            return int(self._process.wait(patience) or 0)
        return None

    def end(self, ask: bool = True) -> str:
        """Give it a moment to end, then kill the rest of its session. Returns its last output."""
        if ask:
            with suppress(psutil.NoSuchProcess):
                self._process.terminate()
        self.exit_code(patience=3)
        kill_all(lambda: _session(self._process.pid))
        self.exit_code(patience=3)
        if stdin := getattr(self._process, "stdin", None):
            stdin.close()
        with self._log:
            return tail(self._log)


def fork(main: Callable[[], object]) -> int:
    """The id of a copy of this process that calls `main`, and never returns into our caller."""
    if pid := os.fork():
        return pid
    try:
        main()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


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
