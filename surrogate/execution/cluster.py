"""The executor for Dask clusters: the build's own, or the user's."""

import asyncio
import concurrent.futures
import logging
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, aclosing, asynccontextmanager, suppress
from typing import Any

import dask.config
from distributed import Client, Scheduler, Security

from surrogate.errors import BuildError, InputError
from surrogate.execution.backlog import Backlog
from surrogate.execution.base import Assignment, Executor
from surrogate.execution.dispatch import Dispatcher, describe
from surrogate.execution.duration import spoken
from surrogate.execution.fitting import Fitting, is_set_within
from surrogate.execution.pool import DASK_SETTINGS, LOOPBACK, Pool, Remote, Ticket, WithoutHttp
from surrogate.runs import Outcome, Request

_NO_WORKERS_NOTICE, _NO_WORKERS_LIMIT = 10.0, 12 * 3600.0
_CONNECT_TIMEOUT = 10
_logger = logging.getLogger("surrogate")


class Cluster(Executor):
    """All talk with Dask happens in one thread, so that the loop's work never delays a run."""

    blocking = False

    def __init__(self, source: Pool | Remote, assignment: Assignment, dashboard: bool) -> None:
        self._source, self._assignment, self._dashboard = source, assignment, dashboard
        self._backlog = Backlog(assignment.recorder)
        self._closing = asyncio.Event()
        self._opened: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._dispatcher: Dispatcher | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="surrogate-dask", daemon=True)
        self._fitting = Fitting(self._loop, lambda: self._dispatcher)
        self.scheduler = self._fitting.get
        self._wanted = False
        self._thread.start()
        if isinstance(source, Remote):
            self._opened.result()  # for its number of slots, and to refuse a wrong address

    @property
    def slots(self) -> int:
        if isinstance(self._source, Pool):
            return self._source.slots
        return max(1, self._dispatcher.slots if self._dispatcher else 0)

    def submit(self, requests: Sequence[Request]) -> None:
        super().submit(requests)
        self._wanted = True
        if self._dispatcher:
            self._soon(self._dispatcher.feed)

    def collect(self, timeout: float) -> list[Outcome]:
        return self._backlog.collect(timeout)

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return self._fitting.map(function, items)

    def close(self) -> None:
        self._backlog.withdraw()
        self._soon(self._closing.set)
        self._thread.join(60)

    def _soon(self, action: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the loop has ended, and `collect` will say why
            self._loop.call_soon_threadsafe(action)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            asyncio.set_event_loop(self._loop)
            try:
                source = self._source
                runner.run(self._own(source) if isinstance(source, Pool) else self._borrow(source))
            except BaseException as error:
                self._backlog.stop(describe(error))
                if not self._opened.done():
                    refusal = isinstance(error, InputError)
                    self._opened.set_exception(error if refusal else BuildError(describe(error)))
            self._backlog.stop("The executor is closed.")

    async def _own(self, pool: Pool) -> None:
        async with AsyncExitStack() as stack:
            try:
                scheduler, client, ticket = await stack.enter_async_context(
                    _own_scheduler(pool.host, self._dashboard)
                )
                async with self._dispatching(client, pool.walltime) as dispatcher:
                    pause = 0.0
                    while not await is_set_within(self._closing, pause):
                        names = [worker.name for worker in scheduler.workers.values()]
                        dispatcher.update({a: w.nthreads for a, w in scheduler.workers.items()}, 1)
                        if pool.eager or self._wanted:
                            await asyncio.to_thread(pool.tend, ticket, names)
                        pause = 0.25 if len(names) >= pool.slots else 0.03
            finally:
                # Before the scheduler closes: workers that lose it would finish their runs.
                await asyncio.to_thread(pool.close)

    async def _borrow(self, remote: Remote) -> None:
        connection = _client_of(remote.address, remote.security)
        async with connection as client, self._dispatching(client, None) as dispatcher:
            last_seen, notice, demand = time.monotonic(), _NO_WORKERS_NOTICE, None
            while not await is_set_within(self._closing, 0.25 * self._opened.done()):
                dispatcher.update(await _threads(client, remote), self._assignment.cores)
                if not self._opened.done():
                    self._opened.set_result(None)
                if dispatcher.members or not len(self._backlog):
                    last_seen, notice, demand = time.monotonic(), _NO_WORKERS_NOTICE, None
                elif (alone := time.monotonic() - last_seen) > _NO_WORKERS_LIMIT:
                    raise BuildError(f"{remote.address} had no workers for {spoken(alone)}.")
                else:
                    # An adaptive cluster starts workers only when it sees a task waiting.
                    demand = demand or client.submit(int, pure=False)
                    if alone > notice:
                        _logger.warning("Waiting for a worker to join %s.", remote.address)
                        notice *= 4

    def _dispatching(self, client: Client, walltime: float | None) -> aclosing[Dispatcher]:
        self._dispatcher = Dispatcher(client, self._assignment, self._backlog, walltime)
        return aclosing(self._dispatcher)


async def _threads(client: Any, remote: Remote) -> dict[str, int]:
    """Each worker's number of threads, by its address."""
    with suppress(OSError, AttributeError):  # a client that has lost its scheduler has None for it
        if client.status == "running":
            return dict(await asyncio.wait_for(client.nthreads(), 300))
    raise BuildError(
        f"The scheduler at {remote.address} is gone. Finished runs are kept: start the same "
        "build again to go on."
    )


class _Scheduler(WithoutHttp, Scheduler):  # type: ignore[misc]
    pass


@asynccontextmanager
async def _own_scheduler(
    host: str, dashboard: bool
) -> AsyncIterator[tuple[Scheduler, Client, Ticket]]:
    """Whoever reaches a scheduler can run code as its owner, so it takes only this build's key."""
    security = Security.temporary()
    no_pages: dict[str, Any] = {} if dashboard else {"distributed.scheduler.http.routes": []}
    with ExitStack() as undo:
        # Dask logs every lost worker as an error. Here that is routine, and real faults are raised.
        dask_logger = logging.getLogger("distributed")
        undo.callback(dask_logger.setLevel, dask_logger.level)
        dask_logger.setLevel(logging.CRITICAL + 1)
        with dask.config.set(DASK_SETTINGS | no_pages):
            scheduler = (Scheduler if dashboard else _Scheduler)(
                host=host,
                port=0,
                protocol="tls",
                security=security,
                dashboard=dashboard,
                dashboard_address=f"{LOOPBACK}:0",
            )
        async with scheduler, _client_of(scheduler.address, security, direct=True) as client:
            if dashboard:
                port = client.scheduler_info()["services"]["dashboard"]
                _logger.warning("Dask's dashboard is at http://%s:%d/status", LOOPBACK, port)
            ticket = Ticket(host, scheduler.port, security.tls_ca_file, security.tls_worker_key)
            yield scheduler, client, ticket


@asynccontextmanager
async def _client_of(
    address: str, security: Security | None, direct: bool = False
) -> AsyncIterator[Client]:
    """Closing this client releases all that the build put on the cluster, and nothing else."""
    try:
        client = await Client(
            address,
            security=security,
            asynchronous=True,
            set_as_default=False,
            timeout=_CONNECT_TIMEOUT,
            name="surrogate",
            direct_to_workers=direct,
        )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check the address. If the "
            "scheduler needs keys, pass a distributed.Client that has them."
        ) from None
    # A task takes the interpreter lock dozens of times, and a fit may hold it for 5 ms each.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(min(interval, 0.0003))
    try:
        yield client
    finally:
        sys.setswitchinterval(interval)
        await client.close()
