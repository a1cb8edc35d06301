"""A whole build as one Slurm job, which requeues itself until the study ends."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from surrogate.errors import BuildError, InputError
from surrogate.execution.allocation import SUBMITTED
from surrogate.execution.duration import spoken
from surrogate.execution.processes import python_module
from surrogate.execution.slurm import Slurm

_STUDY_ENDED = (0, 2, 3)  # exit codes of `surrogate build`


def script(settings: Slurm, run_cores: int, name: str, log: Path, arguments: Sequence[str]) -> str:
    """One task for each of `settings.jobs`, running `surrogate ARGUMENTS`."""
    if settings.system != "slurm":
        raise InputError(
            f'submit needs Slurm, and system is "{settings.system}". Run "surrogate build" on the '
            "login node."
        )
    if not str(log).isprintable() or set(str(log)) & set('"\\'):
        raise InputError(
            f"Slurm cannot write a log to {str(log)!r}. Rename the file or folder so that it has "
            "no double quote, backslash or line break."
        )
    cores, memory = settings.job_cores(run_cores), settings.mebibytes()
    options = {
        "job-name": "".join(letter if letter.isalnum() else "-" for letter in name),
        "output": f'"{str(log).replace("%", "%%")}"',
        "open-mode": "append",
        "ntasks": settings.jobs,
        "cpus-per-task": cores,
        "mem-per-cpu": memory and f"{-(-memory // cores)}M",
        "time": settings.clock(),
        "partition": settings.partition,
        "account": settings.account,
        "signal": f"B:USR1@{warning(settings)}",
    }
    header = [f"--{option}={value}" for option, value in options.items() if value is not None]
    command = [*settings.python_module("surrogate"), *arguments]
    lines = [
        "#!/usr/bin/env bash",
        *(f"#SBATCH {line}" for line in [*header, "--requeue", *settings.directives]),
        "",
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        *settings.setup,
        "# With exec, the signal near the wall time reaches surrogate, which saves and requeues.",
        f"exec {shlex.join(command)}",
    ]
    return "\n".join(lines) + "\n"


def warning(settings: Slurm) -> int:
    """How many seconds before the wall time the job is told to stop."""
    return min(120, 10 * settings.minutes())


def submit(settings: Slurm, text: str, path: Path) -> str:
    """Write a script to `path` and submit it. Returns the job's id."""
    if not settings.is_installed():
        raise InputError(
            'There is no sbatch here. Submit from a login node, or use "surrogate build".'
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return settings.call(["sbatch", "--parsable", str(path)]).strip().split(";")[0]


def build_and_requeue(arguments: Sequence[str], settings: Slurm, count: Callable[[], int]) -> int:
    """Inside the job: run `surrogate ARGUMENTS`, and return the job's exit code.

    `count` says how many runs the store has finished.
    """
    received: list[int] = []
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))
    began, before = time.monotonic(), count()
    command = [*python_module("surrogate"), *arguments]
    with subprocess.Popen(command, env={**os.environ, SUBMITTED: "1"}) as build:
        while not received and build.poll() is None:
            time.sleep(0.1)
        build.terminate()
        with suppress(subprocess.TimeoutExpired):
            build.wait(warning(settings) * 3 / 4)
        build.kill()  # the store survives that, and missing the requeue would end the study
    if signal.SIGTERM in received or not received or build.returncode in _STUDY_ENDED:
        return build.returncode if build.returncode >= 0 else 1
    lasted, walltime = time.monotonic() - began, 60 * settings.minutes()
    if count() == before and lasted > walltime / 4:
        raise BuildError(
            f"No run finished in {spoken(lasted)}, so the job is not requeued: a run, or the last "
            f"fit, does not fit in the wall time of {spoken(walltime)}. Raise walltime, and submit "
            "again. Finished runs are kept."
        )
    print("The wall time is near: the job has saved, and requeues.", file=sys.stderr, flush=True)
    settings.call(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]])
    return 1
