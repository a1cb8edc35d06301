"""A Dask client of the build's own: to a scheduler that it starts, or to the user's."""

import logging
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import dask.config
from distributed import Client, Scheduler, Security

from surrogate.errors import InputError
from surrogate.execution.pool import LOOPBACK
from surrogate.execution.ticket import QUIET_DASK, Ticket

_CONNECT_TIMEOUT = 10
_logger = logging.getLogger("surrogate")


class _Scheduler(Scheduler):  # type: ignore[misc]
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Dask has no setting that leaves its HTTP port closed."""


@asynccontextmanager
async def own_scheduler(
    host: str, dashboard: bool
) -> AsyncIterator[tuple[Scheduler, Client, Ticket]]:
    """Whoever reaches a scheduler can run code as its owner, so it takes only this build's key."""
    security = Security.temporary()
    settings = {**QUIET_DASK, "distributed.scheduler.work-stealing": False}
    if not dashboard:
        settings["distributed.scheduler.http.routes"] = []
    with _silenced("distributed"):
        with dask.config.set(settings):
            scheduler = (Scheduler if dashboard else _Scheduler)(
                host=host,
                port=0,
                protocol="tls",
                security=security,
                dashboard=dashboard,
                dashboard_address=f"{LOOPBACK}:0",
            )
        async with scheduler, users_scheduler(scheduler.address, security, direct=True) as client:
            if dashboard:
                port = scheduler.http_server.port
                _logger.warning("Dask's dashboard is at http://%s:%d/status", LOOPBACK, port)
            ticket = Ticket(host, scheduler.port, security.tls_ca_file, security.tls_worker_key)
            yield scheduler, client, ticket


@asynccontextmanager
async def users_scheduler(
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
    try:
        with _prompt_threads():
            yield client
    finally:
        await client.close()


@contextmanager
def _prompt_threads() -> Iterator[None]:
    """A task takes the interpreter lock dozens of times, and a fit may hold it for 5 ms each."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(min(interval, 0.0003))
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Dask logs every lost worker as an error. Here that is routine, and real faults are raised."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)
