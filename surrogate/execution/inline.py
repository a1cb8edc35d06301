"""Runs made one after another in this process."""

import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

from surrogate.errors import BuildError
from surrogate.execution.base import Executor, Recorder
from surrogate.runs import Outcome, Request
from surrogate.simulators.base import Simulator, attempt

SHARED_FSYNC = 0.02


class Inline(Executor):
    blocking = True

    def __init__(self, simulator: Simulator, recorder: Recorder | None) -> None:
        self._simulator = simulator
        self._recorder = recorder
        self._queue: deque[Request] = deque()
        self._finished: list[Outcome] = []
        self._fault: OSError | None = None

    @property
    def slots(self) -> int:
        return 1

    @property
    def capacity(self) -> int:
        return 1

    def submit(self, requests: Sequence[Request]) -> None:
        self._queue.extend(requests)

    def collect(self, timeout: float) -> list[Outcome]:
        if self._fault:
            raise BuildError(f"A finished run could not be saved: {self._fault}.")
        end = time.monotonic() + min(timeout, SHARED_FSYNC)
        with redirect_stdout(sys.stderr):
            while self._queue and timeout > 0:
                self._finished.append(attempt(self._simulator, self._queue[0]))
                self._queue.popleft()
                if time.monotonic() > end:
                    break
        finished, self._finished = self._finished, []
        if finished and self._recorder:
            try:
                self._recorder.record(finished)
            except OSError as error:
                self._fault = error
        return finished

    def withdraw(self) -> list[int]:
        indices = [request.index for request in self._queue]
        self._queue.clear()
        return indices

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return [function(item) for item in items]

    def close(self) -> None:
        self._queue.clear()
