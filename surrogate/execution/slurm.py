"""What to ask of a queue system, and how to call its commands."""

import math
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from surrogate.errors import BuildError, InputError, suggestion, whole_number
from surrogate.execution.duration import seconds
from surrogate.execution.processes import python_module

SYSTEMS = {"slurm": "sbatch", "pbs": "qsub", "sge": "qsub", "lsf": "bsub", "moab": "msub"}
# Variables of a user's profile that would hide our jobs from us, or overrule a script's header.
_MEDDLING = (
    "SQUEUE_|SCANCEL_|"
    "SBATCH_(JOB_NAME|TIMELIMIT|OUTPUT|ERROR|OPEN_MODE|SIGNAL|WAIT|ARRAY_INX|(NO_)?REQUEUE)$"
)
_MEBIBYTES = {"k": 1 / 1024, "m": 1, "g": 1024, "t": 1024**2}


@dataclass(frozen=True)
class Slurm:
    """Make the runs in worker jobs, which are replaced as they end.

    Args:
        jobs: How many jobs to keep in the queue.
        cores: The cores of each job, by default those of one run. A job makes as many runs at
            once as fit.
        memory: The memory of each job, such as "4GB". By default the site's.
        walltime: How long each job may last, such as "1h" or "01:00:00".
        partition: The partition, or queue.
        account: The account to charge.
        interface: The network on which workers reach the driver, such as "ib0".
        setup: Shell lines that each job runs first, such as "module load openfoam".
        directives: More options for the job script's header, such as "--constraint=avx512".
        python: The workers' Python, by default this one.
        wait: How long to go on waiting while no job starts.
        system: "slurm", or another that dask-jobqueue knows: "pbs", "sge", "lsf" or "moab".
    """

    jobs: int = 4
    cores: int | None = None
    memory: str | None = None
    walltime: str | float = "1h"
    partition: str | None = None
    account: str | None = None
    interface: str | None = None
    setup: Sequence[str] = ()
    directives: Sequence[str] = ()
    python: str | None = None
    wait: str | float = "12h"
    system: str = "slurm"

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "jobs": whole_number("jobs", self.jobs, most=2000),
            "cores": None if self.cores is None else whole_number("cores", self.cores, most=4096),
            "setup": _lines("setup", self.setup),
            "directives": _lines("directives", self.directives),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        for name in ("partition", "account", "interface"):
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, str) and re.fullmatch(r"\w[\w.,:@+/-]*", value)
            ):
                raise InputError(f"{name} must be one name, without spaces, and is {value!r}.")
        for directive in self.directives:
            if not (directive.startswith("-") and directive.isprintable()):
                raise InputError(
                    f'directives must each be one option, such as "--qos=long", not {directive!r}.'
                )
        if self.python is not None and not (isinstance(self.python, str) and self.python):
            raise InputError(f"python must be the path of a Python, and is {self.python!r}.")
        if self.system not in list(SYSTEMS):
            raise InputError(f"system is {self.system!r}. {suggestion(self.system, SYSTEMS)}")
        if seconds(self.walltime, "walltime") < 60 and str(self.walltime).isdecimal():
            raise InputError(
                f"walltime is {self.walltime} seconds, and a job lasts at least a minute. "
                f'Give a unit, as in "{self.walltime}m" or "{self.walltime}h".'
            )
        seconds(self.wait, "wait")
        self.mebibytes()

    def minutes(self) -> int:
        """The wall time, in the whole minutes that queue systems count."""
        return math.ceil(seconds(self.walltime) / 60)

    def clock(self) -> str:
        return "{:02d}:{:02d}:00".format(*divmod(self.minutes(), 60))

    def mebibytes(self) -> int | None:
        """The memory of a job. As in Slurm, "GB", "G" and "GiB" all mean 1024 MiB."""
        if self.memory is None:
            return None
        match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])(?:i?b)?", str(self.memory).strip().lower())
        if not match or not float(match[1]):
            raise InputError(f'memory must be a size such as "4GB", and is {self.memory!r}.')
        return math.ceil(float(match[1]) * _MEBIBYTES[match[2]])

    def python_module(self, name: str) -> list[str]:
        """The command that runs one of our modules inside a job."""
        own, *arguments = python_module(name)
        return [self.python or own, *arguments]

    def job_cores(self, run_cores: int) -> int:
        if self.cores is not None and self.cores < run_cores:
            raise InputError(
                f"A run needs {run_cores} cores, and each job has {self.cores}. Raise the job's "
                "cores, or leave that setting out."
            )
        return self.cores or run_cores

    def is_installed(self) -> bool:
        return shutil.which(SYSTEMS[self.system]) is not None

    def environment(self) -> dict[str, str]:
        """For Slurm's commands, which put their variables above a script's header."""
        stated = {"PARTITION": self.partition, "ACCOUNT": self.account, "MEM_PER": self.memory}
        unwanted = "|".join([_MEDDLING, *(f"SBATCH_{name}" for name in stated if stated[name])])
        return {name: value for name, value in os.environ.items() if not re.match(unwanted, name)}

    def call(self, command: Sequence[str], text: str = "") -> str:
        """A queue command's output. In its own session, so that Ctrl-C cannot orphan a new job."""
        try:
            done = subprocess.run(
                command,
                input=text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=self.environment(),
                timeout=120,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BuildError(f"{command[0]} could not be run: {error}") from None
        if done.returncode:
            raise BuildError(f"{command[0]} refused: {(done.stderr or done.stdout).strip()}")
        return done.stdout


def _lines(name: str, value: object) -> tuple[str, ...]:
    lines = [value] if isinstance(value, str) else value
    if not isinstance(lines, list | tuple) or not all(isinstance(line, str) for line in lines):
        raise InputError(f"{name} must be a list of lines of text, and is {value!r}.")
    return tuple(lines)
