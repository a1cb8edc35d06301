"""Where workers come from."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

from surrogate.errors import BuildError, InputError, suggestion
from surrogate.execution.processes import Detached, python_module, thread_limits
from surrogate.execution.ticket import Ticket

LOOPBACK = "127.0.0.1"
WORKER = "surrogate.execution.worker"
MOST_FALSE_STARTS = 3


@dataclass(frozen=True)
class Remote:
    """A scheduler that the user started, and that stays up when the build ends."""

    address: str
    security: Any = None


class Pool(ABC):
    """Keeps up a number of workers, each of which makes one run at a time."""

    #: How many workers there will be.
    slots: int
    #: The address on which the scheduler listens for them.
    host: str = LOOPBACK
    #: The seconds after which a worker is killed, if there is such a limit.
    walltime: float | None = None
    #: Whether to start before there is a run to make. A build that is complete makes none.
    eager = True

    @abstractmethod
    def tend(self, ticket: Ticket, connected: Collection[str]) -> None:
        """Start what is missing, given the names of the workers that have joined.

        It is called several times a second. Raises BuildError if workers will never come.
        """

    @abstractmethod
    def close(self) -> None:
        """End every worker."""


class Launched(Pool):
    """Workers that one command of ours starts: on this host, or through srun."""

    def __init__(self, command: Sequence[str], slots: int, host: str = LOOPBACK) -> None:
        self._command, self.slots, self.host = command, slots, host
        self._false_starts = 0
        self._launch()  # at once, so that the workers and the driver import Dask side by side

    @classmethod
    def local(cls, workers: int) -> "Launched":
        return cls([*python_module(WORKER), str(workers)], workers)

    def _launch(self) -> None:
        self._launcher = Detached.spawn(self._command, environment=thread_limits(1))
        self._has_ticket = False

    def tend(self, ticket: Ticket, connected: Collection[str]) -> None:
        if self._launcher.exit_code() is not None:
            log = self._launcher.end()
            self._launch()
            self._false_starts += 1
            if self._false_starts >= MOST_FALSE_STARTS:
                raise BuildError(f"The workers end as soon as they start. Their output:\n{log}")
        elif connected:
            self._false_starts = 0
        if not self._has_ticket:
            self._launcher.tell(ticket.line())
            self._has_ticket = True

    def close(self) -> None:
        self._launcher.end()


def reachable_address(interface: str | None) -> str:
    """This host's address for other nodes: the interface's, or else the one that its name has."""
    states = psutil.net_if_stats()
    addresses = {
        name: [entry.address for entry in entries if entry.family == socket.AF_INET]
        for name, entries in psutil.net_if_addrs().items()
        if name not in states or states[name].isup
    }
    if interface is not None:
        if not addresses.get(interface):
            known = [name for name, found in addresses.items() if found]
            raise InputError(
                f'{socket.gethostname()} has no network interface "{interface}" with an address. '
                + suggestion(interface, known)
            )
        return str(addresses[interface][0])
    outward = [a for found in addresses.values() for a in found if not a.startswith("127.")]
    if len(outward) > 1:
        try:
            named = socket.gethostbyname(socket.gethostname())
        except OSError:
            named = None
        outward.sort(key=lambda address: address != named)
    return str(outward[0]) if outward else LOOPBACK
