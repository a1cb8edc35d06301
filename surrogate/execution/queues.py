"""Job scripts and the commands of a queue system, as dask-jobqueue knows them."""

import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from surrogate.errors import BuildError
from surrogate.execution.slurm import Slurm

_DISCARD_OUTPUT = {"slurm": ["--output=/dev/null", "--no-requeue"]}
_COMMANDS = {"slurm": "sbatch", "lsf": "bsub", "moab": "msub"}


def is_installed(system: str) -> bool:
    return shutil.which(_COMMANDS.get(system, "qsub")) is not None


def call(command: Sequence[str], text: str = "") -> str:
    """A queue command's output. In its own session, so that Ctrl-C cannot orphan a new job."""
    try:
        done = subprocess.run(
            command,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=120,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(f"{command[0]} could not be run: {error}") from None
    if done.returncode:
        raise BuildError(f"{command[0]} refused: {(done.stderr or done.stdout).strip()}")
    return done.stdout


class Queue:
    """Submits and cancels jobs of one shape and one name."""

    def __init__(self, settings: Slurm, name: str, cores: int) -> None:
        self._name, self._is_slurm = name, settings.system == "slurm"
        memory = settings.mebibytes()
        # A job whose node lacks the log's folder would fail unseen, so the script opens its own.
        output = _DISCARD_OUTPUT.get(settings.system, ["-o /dev/null", "-e /dev/null"])
        account = "account" if settings.system in ("slurm", "pbs", "moab") else "project"
        self._job = _job_class(settings.system)(
            job_name=name,
            cores=cores,
            processes=1,
            memory=f"{memory or 2048 * cores}MiB",
            walltime=settings.clock()[: -3 if settings.system == "lsf" else None],
            queue=settings.partition,
            job_extra_directives=[*output, *settings.directives],
            job_directives_skip=["--mem"] if memory is None else [],
            **{account: settings.account},
        )

    @property
    def header(self) -> str:
        return str(self._job.job_header)

    def submit(self, body: Sequence[str]) -> str:
        """The new job's id. The script goes by standard input, since it holds the cluster's key."""
        script = "\n".join(["#!/usr/bin/env bash", self.header, *body, ""])
        command = shlex.split(self._job.submit_command) + ["--parsable"] * self._is_slurm
        answer = call(command, script)
        if not (match := re.search(self._job.job_id_regexp, answer)):
            raise BuildError(f"{command[0]} gave no job number, but: {answer.strip()}")
        return match["job_id"]

    def cancel(self, ids: Sequence[str]) -> None:
        if ids:
            call([*shlex.split(self._job.cancel_command), *ids])

    def states(self) -> dict[str, tuple[str, str]] | None:
        """The state of each job that has not ended, and the reason for it. Only Slurm is asked."""
        if not self._is_slurm:
            return None
        listing = call(["squeue", "--noheader", "--all", f"--name={self._name}", "-o", "%i|%T|%r"])
        rows = (line.strip().split("|", 2) for line in listing.splitlines() if "|" in line)
        return {job: (state, reason) for job, state, reason in rows}


@cache
def _job_class(system: str) -> Any:
    from unittest.mock import patch

    # On import it takes over Ctrl-C, and outside the main thread fails in the attempt.
    with patch.object(signal, "signal"):
        module = import_module(f"dask_jobqueue.{system}")
    return getattr(module, "MoabJob" if system == "moab" else f"{system.upper()}Job")
