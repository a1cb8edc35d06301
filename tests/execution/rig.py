"""A simulator that does what each run tells it to, and ways to watch its processes."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from surrogate.runs import Request
from surrogate.simulators.base import RunInterruptedError
from surrogate.simulators.function import Function
from surrogate.store.journal import Journal

ROOT = Path(__file__).parents[2]
PATIENCE = 60  # seconds. Only a test that is about to fail waits this long.


def act(x, do, folder):
    """Returns 2x, and notes each attempt in FOLDER/X.pids. "hold" waits for FOLDER/X.go."""
    if do == "instant":
        return 2.0 * x
    folder = Path(folder)
    first_attempt = not (folder / f"{x}.pids").exists()
    words = do.split()
    pids = [os.getpid()]
    if "spawn" in words:  # a child, and a daemon that has left both our session and our family
        pids.append(subprocess.Popen(["sleep", "120"]).pid)
        daemon = "setsid sleep 120 >/dev/null 2>&1 & echo $!"
        pids.append(int(subprocess.check_output(daemon, shell=True)))
    with (folder / f"{x}.pids").open("a") as log:
        log.write(" ".join(map(str, pids)) + "\n")
    if "print" in words:
        print(f"python says {x}")
        ctypes.CDLL(None).puts(b"C says so too")
    while "hold" in words and not (folder / f"{x}.go").exists():
        time.sleep(0.02)
    if "raise" in words:
        raise ValueError("the mesh is tangled")
    if "segfault" in words:
        ctypes.string_at(0)
    if "sys.exit" in words:
        sys.exit(3)
    if "os._exit" in words:
        os._exit(4)
    if "killed" in words or ("killed-once" in words and first_attempt):
        os.kill(os.getpid(), signal.SIGKILL)
    if "interrupted-once" in words and first_attempt:
        raise RunInterruptedError("stopped from outside")
    if "deck" in words:
        Path("deck.txt").write_text(str(x))
        subprocess.run("sleep 0.05; cat deck.txt > out.txt", shell=True, check=True)
        return float(Path("out.txt").read_text())
    if "threads" in words:
        return float(os.environ["OMP_NUM_THREADS"])
    if "noise" in words:
        return np.random.random()  # noqa: NPY002 - as many simulators do
    return 2.0 * x


class Rig:
    """A journal, and numbered requests for `act`."""

    def __init__(self, folder, count=0):
        self.folder, self.count = Path(folder), count
        (self.folder / "journal").mkdir(parents=True, exist_ok=True)
        (self.folder / "journal" / "identity").touch()
        self.journal = Journal(self.folder / "journal", "identity")
        self.simulator = Function(act)

    def requests(self, *acts):
        made = [
            Request(x, np.array([float(x)]), {"x": x, "do": do, "folder": str(self.folder)}, x)
            for x, do in enumerate(acts, self.count)
        ]
        self.count += len(acts)
        return made

    def submit(self, executor, *acts):
        requests = self.requests(*acts)
        executor.submit(requests)
        return [request.index for request in requests]

    def run(self, executor, *acts):
        return gather(executor, len(self.submit(executor, *acts)))

    def attempts(self, index):
        """For each attempt at a run, its processes."""
        path = self.folder / f"{index}.pids"
        lines = path.read_text().splitlines() if path.exists() else []
        return [[int(pid) for pid in line.split()] for line in lines]

    def started(self, index, attempt=1, executor=None):
        def has_started():
            if executor:
                assert executor.collect(0.02) == []
            return len(self.attempts(index)) >= attempt

        until(has_started)
        return self.attempts(index)[attempt - 1]

    def release(self, *indices):
        for index in indices:
            (self.folder / f"{index}.go").touch()

    def recorded(self):
        return sorted(o.index for entry in self.journal.outcomes().values() for o in entry)


def gather(executor, count):
    outcomes = []
    until(lambda: outcomes.extend(executor.collect(0.1)) or len(outcomes) >= count, pause=0)
    return sorted(outcomes, key=lambda outcome: outcome.index)


def until(condition, pause=0.03, patience=PATIENCE):
    end = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(pause)
    return value


def alive(pids):
    found = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
    return found


def family(pid=None):
    return [child.pid for child in psutil.Process(pid).children(recursive=True)]


def start_python(code, **options):
    """A script with no __main__ guard, in a process group of its own, as in a terminal."""
    Path("driver.py").write_text(f"import sys; sys.path.append({str(ROOT)!r})\n{code}")
    return subprocess.Popen([sys.executable, "driver.py"], start_new_session=True, **options)
