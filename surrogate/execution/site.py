"""What runs on a Dask worker: ours or the user's."""

import pickle
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from surrogate.execution.messages import Assignment, Report
from surrogate.execution.slot import Slot
from surrogate.runs import Request

_sites: "weakref.WeakSet[Site]" = weakref.WeakSet()


class Site:
    """One build's slots on one worker.

    It is the result of a task, so Dask drops it, and its keepers end, when the driver disconnects.
    """

    def __init__(self, build: str, assignment: Assignment) -> None:
        self.build, self._assignment = build, assignment
        self._lock = threading.Lock()
        self._slots = [Slot(assignment)]
        self._idle = list(self._slots)
        self._ongoing: dict[int, Slot] = {}
        self._closed = False
        _sites.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask copies results from a worker that retires. Nothing uses the copy."""
        return str, (self.build,)

    def make(self, bundle: Sequence[Request]) -> Report | None:
        """None means that the keeper was lost."""
        with self._lock:
            if self._closed:
                return None
            if not self._idle:
                self._idle.append(Slot(self._assignment))
                self._slots = [slot for slot in self._slots if not slot.ended] + self._idle
            slot = self._idle.pop()
        slot.start(bundle)
        return self._report(slot)

    def follow(self, ongoing: int) -> Report | None:
        return self._report(self._ongoing.pop(ongoing))

    def _report(self, slot: Slot) -> Report | None:
        try:
            report = slot.report()
        except EOFError:
            return None
        if report and report.ongoing is not None:
            self._ongoing[report.ongoing] = slot
        elif not slot.ended:
            self._idle.append(slot)
        return report

    def close(self) -> list[Slot]:
        with self._lock:
            self._closed = True
            return self._slots


def serve(site: Site, packed: bytes) -> bytes:
    """Calls a method of `site`. Given objects, Dask would search each run and frame each array."""
    method, argument = pickle.loads(packed)
    return pickle.dumps(method(site, argument))


def call(packed: bytes) -> Any:
    function, item = pickle.loads(packed)
    return function(item)


def end_runs(build: str) -> None:
    for site in list(_sites):
        if site.build == build:
            for slot in site.close():
                slot.end()


def finish_runs() -> None:
    """Start no more runs, and wait for those in progress to be recorded."""
    slots = [slot for site in list(_sites) for slot in site.close()]
    for slot in slots:
        slot.finish()
    for slot in slots:
        slot.wait()
