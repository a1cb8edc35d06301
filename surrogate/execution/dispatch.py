"""Hands runs to Dask workers as their slots come free.

Each task is pinned to one worker and sent only when it can start at once. Dask therefore never
moves, queues or repeats a run: when a worker is lost, the journal says what to make again.
"""

import asyncio
import concurrent.futures
import itertools
import math
import pickle
import time
import uuid
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cloudpickle
from distributed import KilledWorker

from surrogate.errors import BuildError
from surrogate.execution.backlog import Backlog
from surrogate.execution.base import Assignment, Report
from surrogate.execution.duration import spoken
from surrogate.execution.slot import Site, call, end_runs, serve
from surrogate.runs import Request


class WorkerLostError(Exception):
    """A task will never return."""


@dataclass(eq=False)
class Member:
    """A worker, as the driver knows it."""

    address: str
    slots: int
    gone: asyncio.Future[None]
    #: The future of its Site, once that has been set up.
    site: Any = None
    joined: float = field(default_factory=time.monotonic)


class Dispatcher:
    """Lives in the thread of the client's event loop."""

    def __init__(
        self, client: Any, assignment: Assignment, backlog: Backlog, walltime: float | None
    ) -> None:
        self._client, self._assignment, self._backlog = client, assignment, backlog
        self._walltime = walltime
        self._build = uuid.uuid4().hex
        self._site_recipe = cloudpickle.dumps((partial(Site.ready, self._build), assignment))
        self._tasks: set[asyncio.Task[None]] = set()
        self._free: list[Member] = []  # once for each free slot
        self._numbers = itertools.count()
        self._closing = False
        self.members: dict[str, Member] = {}
        self.slots = 0

    def update(self, threads: dict[str, int], threads_a_run: int) -> None:
        """Take note of which workers there are now."""
        for address in self.members.keys() - threads.keys():
            self.members.pop(address).gone.set_result(None)
        for address in threads.keys() - self.members.keys():
            slots = max(1, threads[address] // threads_a_run)
            gone = asyncio.get_running_loop().create_future()
            self.members[address] = Member(address, slots, gone)
            self._spawn(self._admit(self.members[address]))
        self.slots = sum(member.slots for member in self.members.values())

    def feed(self) -> None:
        while len(self._backlog) and not self._backlog.fault and (member := self._claim()):
            if not (bundle := self._backlog.take(sharers=self.slots)):
                self._free.append(member)
                return
            self._spawn(self._make(member, bundle))

    def _claim(self) -> Member | None:
        """A free slot. A new worker's comes first, since it has the most wall time left."""
        while self._free and not self._closing:
            if not (member := self._free.pop()).gone.done():
                return member
        return None

    def idle_slots(self) -> int:
        """How many slots no run has, and none is waiting for."""
        return 0 if len(self._backlog) else sum(not member.gone.done() for member in self._free)

    async def compute_graph(self, graph: Any, keys: Any) -> Any:
        return await self._client.gather(self._client.get(graph, keys, sync=False, priority=1))

    async def compute(self, packed: bytes) -> Any:
        """Fitting work, in a slot that is free now."""
        if not (member := self._claim()):
            raise WorkerLostError
        try:
            return await self._task(member, "fit", call, await self._send(member, packed))
        finally:
            self._release(member)

    async def aclose(self) -> None:
        self._closing = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if ready := [member.address for member in self.members.values() if member.site]:
            with suppress(Exception):  # a worker that cannot be reached has lost its runs already
                ending = self._client.run(end_runs, self._build, workers=ready, on_error="ignore")
                await asyncio.wait_for(ending, 5)

    async def _admit(self, member: Member) -> None:
        try:
            # Dask shuts down a worker that cannot unpickle a task, so try the import by itself.
            check = f"import {Site.__module__}"
            await self._unless_lost(
                member, self._client.run(exec, check, {}, workers=[member.address])
            )
            packed = await self._send(member, self._site_recipe)
        except ImportError as error:
            raise BuildError(
                f"The worker at {member.address} cannot import surrogate ({error}). Install "
                "the same version of surrogate-builder for every worker's Python."
            ) from None
        except WorkerLostError, OSError:
            return self._readmit(member)
        member.site = self._submit(member, "slots", call, packed)
        self._free += [member] * member.slots
        self.feed()

    def _readmit(self, member: Member) -> None:
        """Forget a worker. If it is still there at the next roll call, it is set up afresh."""
        if not member.gone.done():
            self.members.pop(member.address).gone.set_result(None)

    async def _make(self, member: Member, bundle: list[Request]) -> None:
        began = time.monotonic()
        report = await self._report(member, Site.make, bundle)
        while report and (bundle := await self._settle(bundle, report)):
            self.feed()
            report = await self._report(member, Site.follow, report.ongoing)
        if report is None:
            seconds = time.monotonic() - began
            while await asyncio.to_thread(self._backlog.is_still_running, bundle):
                await asyncio.sleep(0.25)
            if not await asyncio.to_thread(self._backlog.lose, bundle):
                self._check_fit(bundle[0], seconds, began - member.joined)
        self._release(member)

    async def _report(
        self, member: Member, method: Callable[..., Report | None], argument: object
    ) -> Report | None:
        try:
            packed = pickle.dumps((method, argument))
            packed = await self._task(member, "runs", serve, member.site, packed)
        except WorkerLostError:
            self._readmit(member)
            return None
        report: Report | None = pickle.loads(packed)
        return report

    async def _settle(self, bundle: list[Request], report: Report) -> list[Request]:
        if report.interruption or (report.unrecorded and self._assignment.recorder):  # these wait
            return await asyncio.to_thread(self._backlog.settle, bundle, report)
        return self._backlog.settle(bundle, report)

    def _check_fit(self, request: Request, seconds: float, age: float) -> None:
        """Stop if a run had a worker's whole life, and that was not enough."""
        walltime = self._walltime or math.inf
        if seconds > 0.8 * walltime and age < 0.1 * walltime:
            raise BuildError(
                f"Run {request.index} was still going after {spoken(seconds)}, when its job "
                f"reached the wall time of {spoken(walltime)}. Raise walltime, or set a timeout "
                "below it so that such runs count as failed. Finished runs are kept."
            )

    def _release(self, member: Member) -> None:
        self._free.append(member)
        if self._walltime:
            self._free.sort(key=lambda free: free.joined)
        self.feed()

    def _submit(self, member: Member, name: str, function: Callable[..., Any], *args: Any) -> Any:
        # The scheduler keeps a record of every group of keys, so all of a kind share one.
        key = (f"{name}-{self._build}", next(self._numbers))
        return self._client.submit(function, *args, key=key, workers=[member.address])

    async def _send(self, member: Member, packed: bytes) -> Any:
        """Large data goes to the worker as data: the scheduler would keep a task's arguments."""
        if len(packed) < 100_000:
            return packed
        sending = self._client.scatter([packed], workers=[member.address], hash=False, direct=False)
        return (await self._unless_lost(member, sending))[0]

    async def _task(
        self, member: Member, name: str, function: Callable[..., Any], *args: Any
    ) -> Any:
        future = self._submit(member, name, function, *args)
        try:
            return await self._unless_lost(member, future)
        except KilledWorker, concurrent.futures.CancelledError:
            raise WorkerLostError from None
        finally:
            future.release()

    async def _unless_lost(self, member: Member, awaitable: Any) -> Any:
        waiting = asyncio.ensure_future(awaitable)
        try:
            await asyncio.wait([waiting, member.gone], return_when=asyncio.FIRST_COMPLETED)
            if not waiting.done() or waiting.cancelled():
                raise WorkerLostError
            return waiting.result()
        finally:
            waiting.cancel()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._retire)

    def _retire(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._backlog.stop(describe(error))


def describe(error: BaseException) -> str:
    if isinstance(error, BuildError):
        return str(error)
    return f"The Dask cluster failed: {type(error).__name__}: {error}. Finished runs are kept."
