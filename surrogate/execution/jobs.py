"""Workers in batch jobs, kept up from a login node."""

import json
import logging
import math
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from surrogate.errors import BuildError, InputError
from surrogate.execution.duration import seconds, spoken
from surrogate.execution.pool import MOST_FALSE_STARTS, WORKER, Pool, Ticket, reachable_address
from surrogate.execution.processes import Detached, python_module, tail, thread_limits
from surrogate.execution.slurm import Slurm

DIALECT = "surrogate.execution.dialect"
_logger = logging.getLogger("surrogate")
#: Slurm's reasons for holding a job back that no amount of waiting will lift.
_HOPELESS = re.compile(
    r"Partition(Config|TimeLimit)|BadConstraints|Invalid(Account|QOS)|PerJob|NotAllowed"
)
#: Those that only a person can lift. "NodeLimit" may mean that the nodes are drained.
_HELD = re.compile(r"Partition(Down|Inactive|NodeLimit)|held", re.IGNORECASE)
_FIRST_NOTICE = 15.0  # seconds without a worker
_JOIN_WITHIN = 900.0  # seconds for a running job to get through its set-up lines
# If the driver is killed, running jobs finish their runs and end. This removes those still waiting.
_JANITOR = """trap '' TERM HUP; read -r _ && exit
for _ in 1 2; do scancel --state=PENDING --name="$1"; sleep 1; done"""


@dataclass
class _Job:
    id: str
    label: str
    workers: int
    joined: bool = False
    started: float | None = None


class JobPool(Pool):
    eager = False

    def __init__(self, settings: Slurm, run_cores: int, most_slots: int | None) -> None:
        cores = settings.job_cores(run_cores)
        self._settings, self._per_job = settings, cores // run_cores
        self.slots = min(settings.jobs * self._per_job, most_slots or sys.maxsize)
        self.host = reachable_address(settings.interface)
        self.walltime = 60.0 * settings.minutes()
        try:
            self._logs = Path(tempfile.mkdtemp(prefix="surrogate-jobs-", dir=Path.cwd()))
        except OSError as error:
            raise InputError(
                f"The jobs' logs cannot be kept in {Path.cwd()}: {error.strerror}. Start the build "
                "in a folder that you can write to, and that the nodes share."
            ) from None
        self._queue = Queue(settings, self._logs.name, cores)
        self._jobs: list[_Job] = []
        self._submitted = self._false_starts = 0
        self._connected: set[str] = set()
        self._next_look = self._next_submission = 0.0
        self._changed = self._last_worker = time.monotonic()
        self._notice, self._keep_logs, self._reason = _FIRST_NOTICE, False, ""
        self._janitor = None
        if settings.system == "slurm":
            janitor = ["sh", "-c", _JANITOR, "sh", self._logs.name]
            self._janitor = Detached.spawn(janitor, settings.environment())

    def tend(self, ticket: Ticket, connected: Collection[str]) -> None:
        now, labels = time.monotonic(), {name.split("-")[0] for name in connected}
        if labels != self._connected:
            self._connected, self._changed = labels, now
            self._next_look = min(self._next_look, now + 0.5)
        for job in self._jobs:
            if job.label in labels and not job.joined:
                job.joined, self._false_starts = True, 0
        if labels:
            self._last_worker, self._notice = now, _FIRST_NOTICE
        # The controller serves everyone: ask only about absent jobs, and ever less often.
        if now >= self._next_look and any(job.label not in labels for job in self._jobs):
            self._next_look = now + min(30, 1 + (now - self._changed) / 10)
            self._look(now)
        self._top_up(ticket)
        self._mind_the_wait(now - self._last_worker)

    def close(self) -> None:
        try:
            self._queue.cancel([job.id for job in self._jobs])
            end = time.monotonic() + 5
            while self._jobs and self._queue.states() and time.monotonic() < end:
                time.sleep(0.1)
        except BuildError as error:
            _logger.warning("Jobs named %s may be left in the queue: %s", self._logs.name, error)
        if self._janitor:
            self._janitor.tell("\n")
            self._janitor.end(ask=False)
        if not self._keep_logs:
            shutil.rmtree(self._logs, ignore_errors=True)

    def _top_up(self, ticket: Ticket) -> None:
        end = time.monotonic() + 0.5  # then let the workers that have joined be put to work
        while (missing := self.slots - sum(job.workers for job in self._jobs)) > 0:
            if not self._next_submission <= time.monotonic() < end:
                return
            label, workers = f"job{self._submitted}", min(missing, self._per_job)
            try:
                job_id = self._queue.submit(self._script(ticket, label, workers))
            except BuildError as error:
                if not self._jobs:
                    raise BuildError(f"No worker job could be submitted. {error}") from None
                _logger.warning("Going on with %d jobs. %s", len(self._jobs), error)
                self._next_submission = time.monotonic() + 600
                return
            self._submitted += 1
            self._jobs.append(_Job(job_id, label, workers))

    def _script(self, ticket: Ticket, label: str, workers: int) -> list[str]:
        command = [*self._settings.python_module(WORKER), str(workers), label]
        folder, log = shlex.quote(str(self._logs)), shlex.quote(str(self._logs / f"{label}.log"))
        limits = " ".join(f"{name}={value}" for name, value in thread_limits(1).items())
        start = f"{limits} exec {shlex.join(command)}"
        lines = [f"if [ -w {folder} ]; then exec >{log} 2>&1; fi", *self._settings.setup]
        if self._settings.system == "slurm":  # it shows a script only to its owner
            return [*lines, f"{start} <<'TICKET'", f"{ticket.line()}TICKET"]
        # Other systems may show a script to every user. Only we can open the logs' folder.
        file = self._logs / f"{label}.ticket"
        file.write_text(ticket.line())
        return [*lines, f"{start} <{shlex.quote(str(file))}"]

    def _look(self, now: float) -> None:
        try:
            states = self._queue.states()
        except BuildError as error:  # a busy controller answers the next time
            self._reason = str(error)
            return
        for job in [job for job in self._jobs if job.label not in self._connected]:
            if states is None:
                state, reason = ("ENDED", "") if job.joined else ("PENDING", "")
            else:
                state, reason = states.get(job.id, ("ENDED", ""))
            if state in ("PENDING", "CONFIGURING"):  # the latter while its node boots
                self._reason = reason
                if _HOPELESS.search(reason):
                    raise self._never_starts(f"Slurm will never start job {job.id}")
            elif state in ("ENDED", "COMPLETING"):
                self._bury(job)
            elif not job.joined:
                self._reason = f"job {job.id} is running its set-up lines"
                job.started = job.started or now
                if now - job.started > _JOIN_WITHIN:
                    with suppress(BuildError):
                        self._queue.cancel([job.id])

    def _bury(self, job: _Job) -> None:
        self._jobs.remove(job)
        self._changed = time.monotonic()
        if job.joined:
            return
        self._false_starts += 1
        self._keep_logs = True
        log = self._logs / f"{job.label}.log"
        shown = f"It left no log in {self._logs}: it was cancelled, or its node lacks that folder."
        with suppress(OSError), log.open("rb") as file:
            shown = f"The end of {log}:\n{tail(file) or '(It is empty.)'}"
        ended = f"job {job.id} ended before its workers joined. {shown}"
        # Cancelling every waiting job once is no sign of a fault, however many there are.
        limit = max(MOST_FALSE_STARTS, math.ceil(self.slots / self._per_job) + 1)
        if self._false_starts >= limit and not self._connected:
            raise BuildError(f"The worker jobs die at once. Last of all, {ended}")
        if self._false_starts >= limit:
            _logger.warning("Going on with fewer workers: %s", ended)
            self._next_submission = time.monotonic() + 600

    def _mind_the_wait(self, waited: float) -> None:
        held = _HELD.search(self._reason) and waited > _FIRST_NOTICE
        if held or waited > seconds(self._settings.wait):
            raise self._never_starts(f"No worker has started in {spoken(waited)}")
        if waited > self._notice:
            self._notice *= 4
            _logger.warning("No worker has started in %s%s.", spoken(waited), self._why())

    def _never_starts(self, what: str) -> BuildError:
        return BuildError(
            f"{what}{self._why()}. Check the partition, account, walltime, cores and memory "
            "against the site's limits, or if the queue is only busy, raise the setting wait."
        )

    def _why(self) -> str:
        return f" (reason: {self._reason})" if self._reason not in ("", "None") else ""


class Queue:
    """Submits and cancels jobs of one shape and one name, as dask-jobqueue knows how."""

    def __init__(self, settings: Slurm, name: str, cores: int) -> None:
        import dask.config

        self._name, self._is_slurm = name, settings.system == "slurm"
        self._call = settings.call
        memory = settings.mebibytes()
        # A job whose node lacks the log's folder would fail unseen, so the script opens its own.
        output = ["-o /dev/null", "--no-requeue" if self._is_slurm else "-e /dev/null"]
        account = "account" if settings.system in ("slurm", "pbs", "moab") else "project"
        options = dict(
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
        question = [settings.system, {"jobqueue": dask.config.get("jobqueue", {})}, options]
        answer = self._call(python_module(DIALECT), json.dumps(question, default=str))
        self.header, self._submit, self._cancel, self._id = json.loads(answer.splitlines()[-1])

    def submit(self, body: Sequence[str]) -> str:
        """The new job's id. The script goes by standard input, since it may hold the key."""
        script = "\n".join(["#!/usr/bin/env bash", self.header, *body, ""])
        command = shlex.split(self._submit) + ["--parsable"] * self._is_slurm
        answer = self._call(command, script)
        if not (match := re.search(self._id, answer)):
            raise BuildError(f"{command[0]} gave no job number, but: {answer.strip()}")
        return match["job_id"]

    def cancel(self, ids: Sequence[str]) -> None:
        if ids:
            self._call([*shlex.split(self._cancel), *ids])

    def states(self) -> dict[str, tuple[str, str]] | None:
        """The state of each job that has not ended, and the reason for it. Only Slurm is asked."""
        if not self._is_slurm:
            return None
        listing = self._call(
            ["squeue", "--noheader", "--all", f"--name={self._name}", "-o", "%i|%T|%r"]
        )
        rows = (line.strip().split("|", 2) for line in listing.splitlines() if "|" in line)
        return {job: (state, reason) for job, state, reason in rows}
