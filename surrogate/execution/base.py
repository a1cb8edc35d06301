"""The seam between the loop and whatever makes the runs, and what its processes tell each other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from surrogate.runs import Outcome, Request

if TYPE_CHECKING:
    from surrogate.execution.backlog import Backlog

SHARED_FSYNC = 0.05  # seconds for which a short run's outcome may wait for others to be saved with
BUNDLE = 0.5  # seconds of short runs that are sent together, since a Dask task costs about 10 ms


class Recorder(Protocol):
    """The store's journal, as an executor sees it. It pickles, and works from any process."""

    def reachable(self) -> bool:
        """Whether this host shares the store's file system."""

    def record(self, outcomes: Sequence[Outcome]) -> None:
        """Make outcomes durable, with one fsynced file. Raises OSError if the disk is full."""

    def running(self, indices: Sequence[int]) -> AbstractContextManager[None]:
        """Marks runs as alive in this process, so that a resumed build waits for them."""

    def still_running(self) -> set[int]:
        """The runs that are so marked, by any live process."""

    def recorded(self, indices: Sequence[int]) -> list[Outcome]:
        """The outcomes that these runs have, which a lost worker never returned."""


class Executor(ABC):
    """Makes runs and returns their outcomes as they finish.

    Each submitted run yields exactly one outcome unless it is withdrawn, and that outcome has
    been recorded before it is returned. A lost worker or an interruption is not an outcome: the
    run is made again. The loop calls `map` from a second thread, and all else from its own.
    """

    #: Whether runs proceed only inside `collect`, so that nothing is gained by planning ahead.
    blocking: bool = True
    #: Computes a Dask graph on the workers, as in `array.compute(scheduler=...)`, if there are any.
    scheduler: Callable[..., Any] | None = None

    _backlog: Backlog

    @property
    def slots(self) -> int:
        """How many runs go at once, or will when the workers that were asked for have started."""
        return 1

    @property
    def capacity(self) -> int:
        """How many unfinished runs it takes to keep every worker fed."""
        return self._backlog.bundle_size * (1 if self.blocking else 2 * self.slots)

    def submit(self, requests: Sequence[Request]) -> None:
        """Queue runs, to start in this order. Does not wait."""
        self._backlog.add(requests)

    @abstractmethod
    def collect(self, timeout: float) -> list[Outcome]:
        """Outcomes since the last call, waiting up to `timeout` seconds for the first.

        Raises BuildError, with the cause, if runs can never finish.
        """

    def withdraw(self) -> list[int]:
        """Take back the runs that have not started, and return their indices."""
        return self._backlog.withdraw()

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Fitting work, on the workers if they are free, and never queued behind a run."""
        return [function(item) for item in items]

    @abstractmethod
    def close(self) -> None:
        """End unfinished runs and all that this executor started, quickly."""


@dataclass(frozen=True)
class Assignment:
    """All that is the same for every run. `simulator` is pickled: only the child unpacks it."""

    simulator: bytes
    recorder: Recorder | None
    timeout: float | None
    cores: int


class Interruption(NamedTuple):
    """A run that was stopped from outside: the failure to record if that keeps happening.

    A `fatal` one stops the build instead.
    """

    outcome: Outcome
    fatal: bool = False


@dataclass
class Report:
    """What came of a bundle of runs. Those that it does not mention were never started."""

    recorded: list[Outcome] = field(default_factory=list)
    unrecorded: list[Outcome] = field(default_factory=list)
    interruption: Interruption | None = None
    #: A run that proved slow and is still going. A second report will tell of it.
    ongoing: int | None = None
    #: Why no further run can be made.
    fault: str | None = None
