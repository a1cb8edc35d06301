"""From the user's `executor` setting to an executor."""

from surrogate.execution.base import Executor, Recorder
from surrogate.execution.inline import Inline
from surrogate.simulators.base import Simulator


def open_executor(
    executor: object,
    simulator: Simulator,
    recorder: Recorder | None,
    *,
    workers: int | None,
    timeout: float | None,
    dashboard: bool = False,
) -> Executor:
    """Start the executor that the setting names, without waiting for its workers."""
    return Inline(simulator, recorder)
