"""Starts Dask workers on this host, and replaces those that die: `python -m ... COUNT [LABEL]`.

Dask is imported once and the workers are forked, which saves a second for each. Unlike Dask's own,
they finish their runs when the scheduler is gone, however long that takes.
"""

import asyncio
import json
import logging
import os
import socket
import sys
import uuid
from typing import Any

import dask.config
from distributed import Security, Worker
from distributed.versions import get_versions

from surrogate.execution.pool import DASK_SETTINGS, Ticket, WithoutHttp
from surrogate.execution.processes import fork, when_closed
from surrogate.execution.slot import finish_runs, fork_spare_keeper


class _Worker(WithoutHttp, Worker):  # type: ignore[misc]
    async def close(self, *args: Any, **options: Any) -> Any:
        await asyncio.to_thread(finish_runs)
        return await super().close(*args, **options)


async def _work(ticket: Ticket, label: str, host: str) -> None:
    security = Security(
        require_encryption=True,
        tls_ca_file=ticket.certificate,
        tls_worker_cert=ticket.certificate,
        tls_worker_key=ticket.key,
    )
    worker = await _Worker(
        f"tls://{ticket.host}:{ticket.port}",
        name=f"{label}-{uuid.uuid4().hex[:8]}",
        host=host,
        protocol="tls",
        security=security,
        nthreads=1,
        memory_limit=0,
        death_timeout=60,
        dashboard=False,
    )
    await worker.finished()


def _fork_worker(ticket: Ticket, label: str, lifeline: tuple[int, int]) -> None:
    try:
        with socket.create_connection((ticket.host, ticket.port), timeout=30) as probe:
            host = probe.getsockname()[0]  # the address by which the driver can reach us
    except OSError as error:
        print(
            f"{socket.gethostname()} cannot reach the driver at {ticket.host}:{ticket.port} "
            f"({error}). If the build is still going, name the network that joins them, as in "
            'interface = "ib0".',
            file=sys.stderr,
        )
        return

    def work() -> None:
        os.close(lifeline[1])
        fork_spare_keeper()
        when_closed(lifeline[0], lambda: os._exit(1))
        asyncio.run(_work(ticket, label, host))

    fork(work)


def main() -> None:
    count, label = int(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "worker"
    get_versions()  # which each worker would otherwise look up
    if not (line := sys.stdin.readline()):
        return
    ticket, lifeline = Ticket(**json.loads(line)), os.pipe()
    dask.config.set(DASK_SETTINGS)
    logging.getLogger("distributed").setLevel(logging.WARNING)
    for _ in range(count):
        _fork_worker(ticket, label, lifeline)
    while True:
        try:
            _, status = os.wait()
        except ChildProcessError:
            return
        if os.WIFSIGNALED(status):  # one that ends by itself would only do so again
            _fork_worker(ticket, label, lifeline)


if __name__ == "__main__":
    main()
