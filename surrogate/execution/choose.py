"""From the user's `executor` setting to an executor."""

import os
import re
import sys
from contextlib import ExitStack
from importlib.util import find_spec

import cloudpickle

from surrogate.errors import InputError, whole_number
from surrogate.execution import duration
from surrogate.execution.allocation import SUBMITTED, Allocation
from surrogate.execution.base import Assignment, Executor, Recorder
from surrogate.execution.inline import Guarded, Inline
from surrogate.execution.jobs import JobPool
from surrogate.execution.pool import Launched, Pool, Remote
from surrogate.execution.slurm import Slurm
from surrogate.simulators.base import Simulator

MOST_LOCAL_WORKERS = 512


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
    if timeout is None and simulator.timeout is not None:
        timeout = duration.seconds(simulator.timeout)
    inline = isinstance(executor, str) and executor == "inline"
    if inline and timeout is None and not simulator.isolated:
        return Inline(simulator, recorder)
    assignment = Assignment(cloudpickle.dumps(simulator), recorder, timeout, simulator.cores)
    if inline:
        return Guarded(assignment)
    with ExitStack() as undo:
        source: Pool | Remote
        if executor is None or isinstance(executor, Slurm):
            if dashboard and not find_spec("bokeh"):
                raise InputError('The dashboard needs bokeh. Install it with "pip install bokeh".')
            source = _pool(executor, simulator.cores, workers)
            undo.callback(source.close)
        else:
            source = _remote(executor)
        from surrogate.execution.cluster import Cluster

        undo.pop_all()
    return Cluster(source, assignment, dashboard)


def _pool(slurm: Slurm | None, run_cores: int, workers: int | None) -> Pool:
    allocation = Allocation.current()
    # A job of one task that has [slurm] settings is only a home for the driver.
    if allocation and (slurm is None or not allocation.is_one_task or SUBMITTED in os.environ):
        return allocation.pool(run_cores, workers, slurm.interface if slurm else None)
    if slurm and slurm.is_installed():
        return JobPool(slurm, run_cores, workers)
    if slurm and workers is None:
        raise InputError(
            f"The study asks for {slurm.system} jobs, and that system's commands are not on the "
            "PATH. Start it on a login node, or give a number of workers (--workers 4) to make "
            "the runs on this machine."
        )
    slots = expected_slots(None, workers, run_cores)
    return Launched.local(whole_number("workers", slots, most=MOST_LOCAL_WORKERS))


def expected_slots(executor: object, workers: int | None, run_cores: int) -> int:
    """How many runs would go at once, as far as the settings say. Starts nothing."""
    if workers is not None and executor != "inline":
        return whole_number("workers", workers)
    if isinstance(executor, Slurm):
        return executor.jobs * (executor.job_cores(run_cores) // run_cores)
    if executor is not None:
        return 1
    from dask.system import CPU_COUNT

    return min(max(int(CPU_COUNT) // run_cores, 1), MOST_LOCAL_WORKERS)


def _remote(executor: object) -> Remote:
    if isinstance(executor, str) and re.fullmatch(r"\w+://\S+|\S+:\d+", executor):
        return Remote(executor)
    distributed = sys.modules.get("distributed")
    if distributed and isinstance(executor, distributed.Client):
        if executor.scheduler is None or executor.status != "running":
            raise InputError("The Dask client is closed, or not yet connected. Pass an open one.")
        return Remote(executor.scheduler.address, executor.security)
    if distributed and isinstance(executor, distributed.deploy.Cluster):
        return Remote(executor.scheduler_address, executor.security)
    raise InputError(
        f'executor is {executor!r}. It can be "inline", a scheduler\'s address such as '
        '"tcp://10.0.0.5:8786", a distributed.Client, or Slurm(...). Leave it out to use this '
        "machine's cores."
    )
