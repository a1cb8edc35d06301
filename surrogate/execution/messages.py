"""What the driver and the processes that make runs say to each other."""

from dataclasses import dataclass, field
from typing import NamedTuple

from surrogate.execution.base import Recorder
from surrogate.runs import Outcome

SHARED_FSYNC = 0.05  # seconds for which a short run's outcome may wait for others to be saved with
BUNDLE = 0.5  # seconds of short runs that are sent together, since a Dask task costs about 10 ms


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
