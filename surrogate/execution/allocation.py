"""Workers on every task of the Slurm job that this process runs in."""

import os
import re
import shutil
from dataclasses import dataclass
from typing import Self

from surrogate.errors import InputError
from surrogate.execution.pool import LOOPBACK, WORKER, Launched, Pool, reachable_address
from surrogate.execution.processes import python_module

#: Set in the job that `surrogate submit` makes, whose allocation is what [slurm] asked for.
SUBMITTED = "SURROGATE_SUBMITTED"


@dataclass(frozen=True)
class Allocation:
    node_cores: tuple[int, ...]
    tasks: int
    task_cores: int
    #: False after `salloc`, which leaves the user on the login node.
    on_node: bool

    @classmethod
    def current(cls) -> Self | None:
        layout = os.environ.get("SLURM_JOB_CPUS_PER_NODE")  # such as "32(x2),16"
        if not (layout and "SLURM_JOB_ID" in os.environ and shutil.which("srun")):
            return None
        groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", layout)
        return cls(
            tuple(int(cores) for cores, nodes in groups for _ in range(int(nodes or 1))),
            int(os.environ.get("SLURM_NTASKS", 1)),
            int(os.environ.get("SLURM_CPUS_PER_TASK", 1)),
            "SLURMD_NODENAME" in os.environ,
        )

    @property
    def is_one_task(self) -> bool:
        return self.tasks == 1 and len(self.node_cores) == 1

    def layout(self, run_cores: int, most_slots: int | None) -> tuple[int, int]:
        """How many tasks to start, and the cores of each."""
        room = sum(cores // run_cores for cores in self.node_cores)
        if not room:
            raise InputError(
                f"A run needs {run_cores} cores, and no node of this job has more than "
                f"{max(self.node_cores)}. Ask for --cpus-per-task={run_cores}."
            )
        if self.tasks > 1 and self.task_cores >= run_cores and not most_slots:
            return self.tasks, self.task_cores
        return min(room, most_slots or room), run_cores

    def pool(self, run_cores: int, most_slots: int | None, interface: str | None) -> Pool:
        tasks, cores = self.layout(run_cores, most_slots)
        if self.is_one_task and self.on_node:
            return Launched.local(most_slots or tasks)
        each = cores // run_cores
        command = [
            "srun",
            f"--ntasks={tasks}",
            f"--nodes={min(tasks, len(self.node_cores))}",
            f"--cpus-per-task={cores}",
            "--overlap",  # with the step that the driver may be in, and with those that runs start
            "--kill-on-bad-exit=0",
            "--wait=0",
            "--no-kill",
            "--mpi=none",
            "--export=ALL",
            "--input=all",
            *python_module(WORKER),
            str(each),
        ]
        alone = len(self.node_cores) == 1 and self.on_node and interface is None
        return Launched(command, tasks * each, LOOPBACK if alone else reachable_address(interface))
