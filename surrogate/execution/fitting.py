"""Fitting work for idle workers. It is never queued behind a run: the driver does it instead."""

import asyncio
import concurrent.futures
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

import cloudpickle
import dask

from surrogate.execution.dispatch import Dispatcher

SHARE_AFTER = 0.25  # seconds. Fitting that is over sooner is not worth sending to a worker.


class Fitting:
    """Called from a thread other than the event loop's.

    Whatever the workers fail to return is done in that thread, so errors are raised as if inline.
    """

    def __init__(
        self, loop: asyncio.AbstractEventLoop, dispatcher: Callable[[], Dispatcher | None]
    ) -> None:
        self._loop, self._dispatcher = loop, dispatcher

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """This thread works from the front, and idle workers from the back."""
        waiting, done = deque(range(len(items))), asyncio.Event()
        results: dict[int, Any] = {}

        async def assist(dispatcher: Dispatcher) -> None:
            with suppress(Exception):
                while dispatcher.idle_slots() and waiting:
                    position = waiting.pop()
                    packed = await asyncio.to_thread(cloudpickle.dumps, (function, items[position]))
                    results[position] = await dispatcher.compute(packed)

        async def share() -> None:
            while waiting and not await is_set_within(done, SHARE_AFTER):
                if dispatcher := self._dispatcher():
                    helpers = min(len(waiting), dispatcher.idle_slots())
                    await asyncio.gather(*(assist(dispatcher) for _ in range(helpers)))

        sharing = self._start(share()) if len(items) > 1 else None
        try:
            while True:
                try:
                    position = waiting.popleft()
                except IndexError:
                    break
                results[position] = function(items[position])
        finally:
            waiting.clear()
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(done.set)
        if sharing and len(results) < len(items):
            self._wait(sharing)
        return [results[k] if k in results else function(item) for k, item in enumerate(items)]

    def get(self, graph: Any, keys: Any, **_: Any) -> Any:
        """A Dask scheduler function. Dask places a graph's tasks anywhere, so all must be idle."""

        async def on_workers() -> list[Any]:
            dispatcher = self._dispatcher()
            if dispatcher and dispatcher.idle_slots() >= dispatcher.slots > 0:
                return [await dispatcher.compute_graph(graph, keys)]
            return []

        answer = self._wait(future) if (future := self._start(on_workers())) else None
        return answer[0] if answer else dask.get(graph, keys)

    def _start(self, work: Coroutine[Any, Any, Any]) -> concurrent.futures.Future[Any] | None:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop)
        except RuntimeError:  # the executor is closed
            work.close()
            return None

    def _wait(self, future: concurrent.futures.Future[Any]) -> Any:
        while not self._loop.is_closed() and not future.done():
            concurrent.futures.wait([future], timeout=0.2)
        with suppress(Exception):
            return future.result(0)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
