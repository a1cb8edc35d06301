"""The seam between an executor and a simulator: one run in, its outcome out."""

import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from surrogate.errors import DISK_FULL
from surrogate.runs import Outcome, Request
from surrogate.simulators.data_files import DataFiles
from surrogate.simulators.returned import UnusableResultError, named_arrays
from surrogate.simulators.source import PACKAGE, is_users_file

if TYPE_CHECKING:  # importing it would slow the start of every worker
    from surrogate.inputs import Inputs

LONGEST_HEADLINE = 1000
LONGEST_TRACEBACK = 4000


class RunFailedError(Exception):
    """Raised by a simulator, with the cause and the place of the log, to fail one run.

    If it is raised from an UnusableResultError, the numbers that came with that are kept.
    """


class RunInterruptedError(Exception):
    """The run was stopped from outside, through no fault of its own. It should be made again.

    If it keeps happening, a `fatal` one stops the build, and any other fails the run.
    """

    fatal = False


class UnreachableError(RunInterruptedError):
    """What makes the runs is gone or altered, so that every other run would end the same way."""

    fatal = True


class Simulator(ABC):
    """Maps one run to its outputs. It is sent to workers by cloudpickle, and never stored."""

    #: The cores that one run occupies.
    cores: int = 1
    #: Whether runs start other processes, so that even "inline" must make them in a guarded child.
    isolated: bool = False
    #: How long a run may take (seconds, or "10m") if the study sets no limit. Executors enforce it.
    timeout: float | str | None = None
    #: Set if runs open files as they please. Executors keep them apart, and see what they read.
    data_files: DataFiles | None = None

    @property
    @abstractmethod
    def seeded(self) -> bool:
        """Whether runs receive their seed, which suggests that they are noisy."""

    @abstractmethod
    def fingerprint(self) -> dict[str, str]:
        """Named texts or digests that change when the simulator's answers may have changed."""

    @abstractmethod
    def prepare(self, inputs: Inputs, folder: Path | None) -> Self:
        """Refuse, before any run, what cannot work. Runs may keep their files under `folder`."""

    @abstractmethod
    def run(self, request: Request) -> Any:
        """A number, an array, or a mapping of names to them."""

    def load(self) -> None:  # noqa: B027 - most have nothing to load
        """Import the user's code, on a worker. An error here is no fault of any one run."""

    def changes_since(self, old: dict[str, str], new: dict[str, str]) -> list[str]:
        """The names of what differs between a stored fingerprint and the present one."""
        return sorted({name for name, _ in old.items() ^ new.items()})

    def tracing_runs(self) -> AbstractContextManager[None]:
        """Held around a build's runs, so that what they alter here does not pass for an edit."""
        return nullcontext()

    def in_users_process(self) -> AbstractContextManager[None]:
        """Around runs that are made inline, to leave the process as it was."""
        return nullcontext()

    def file_digest(self, name: str) -> str | None:
        """What a run would now report for this key of `Outcome.files`. None if it cannot tell."""
        return self.data_files.digest(name) if self.data_files else None

    def reading(self) -> str:
        """A digest of how results are read from a run's files, or "" if runs leave none."""
        return ""

    def readings_that_gave(self, outputs: Collection[str]) -> set[str]:
        """Earlier values of `reading` whose `outputs` still stand if a run's files are gone."""
        return set()

    def reread(self, request: Request) -> Any:
        """What `run` would return, from the files of a finished run and with no new run."""
        raise RunFailedError("this simulator keeps no files to read again.")

    def log_of(self, request: Request) -> Path | None:
        """Where a run's printed output is kept, if anywhere."""
        return None


def attempt(simulator: Simulator, request: Request, *, reread: bool = False) -> Outcome:
    """Make one run in this process, or `reread` its files. A failure is an outcome.

    What is no fault of the simulator passes through: KeyboardInterrupt, RunInterruptedError, and
    the OSError of a full disk.
    """
    started, clock = time.time(), time.perf_counter()
    try:
        returned = (simulator.reread if reread else simulator.run)(request)
        seconds = time.perf_counter() - clock
        return outcome_of(request.index, request.point, returned, started, seconds)
    except RunInterruptedError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise
        cause, seconds = cause_of(error), time.perf_counter() - clock
        failure = Outcome(request.index, request.point, {}, {}, cause, started, seconds)
        return _with_remnants(failure, error.__cause__)


def outcome_of(index: int, point: Any, returned: Any, started: float, seconds: float) -> Outcome:
    """The outcome of a run that returned `returned`: a failure, unless it is all finite numbers."""
    try:
        outputs, axes = named_arrays(returned)
    except UnusableResultError as error:
        return _with_remnants(Outcome(index, point, {}, {}, str(error), started, seconds), error)
    return Outcome(index, point, outputs, axes, started=started, seconds=seconds)


def cause_of(error: BaseException) -> str:
    """One line with the error and its place in the user's code, then the traceback."""
    if isinstance(error, RunFailedError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not frame.filename.startswith(PACKAGE)]
    # Compiled extensions report their sources by relative paths, which would pass for the user's.
    users = [f for f in outside if is_users_file(f.filename) and ".pyx" not in f.filename]
    text = " ".join(str(error).split())[:LONGEST_HEADLINE]
    headline = f"{type(error).__name__}: {text}" if text else type(error).__name__
    if isinstance(error, SystemExit):
        headline = f"the function called sys.exit({error.code!r})"
    if not outside:
        return headline
    place = (users or outside)[-1]
    trace = "".join(traceback.format_list(outside)).rstrip()[-LONGEST_TRACEBACK:]
    return f"{headline} ({Path(place.filename).name}, line {place.lineno})\n{trace}"


def _with_remnants(failure: Outcome, error: BaseException | None) -> Outcome:
    if isinstance(error, UnusableResultError):
        return replace(failure, remnants=error.outputs, axes=error.axes)
    return failure
