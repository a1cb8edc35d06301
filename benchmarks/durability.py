"""Kill a build's driver, a worker or both at random moments, and audit the store after each.

    python -m benchmarks.durability [--kills 200] [--seed 0]

The simulator logs the start and the end of every call, so the audit does not rest on the store's
own account.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import xarray

import surrogate as sg

SIMULATOR = """
import os, time

def note(*words):
    with open(os.path.join(os.path.dirname(__file__), "calls.log"), "a") as log:
        print(*words, time.time(), file=log)

def simulator(a, b, seed):
    note("start", seed)
    time.sleep(0.05 + 0.3 * a)
    note("end", seed)
    return {"sum": a + b, "series": [a, b, seed % 1000]}
"""
STUDY = """
budget = 100000
workers = 2
design = "sobol"
model = { name = "polynomial", degree = 1 }
[inputs]
a = [0, 1]
b = [0, 1]
[simulator]
function = "simulator.py:simulator"
"""
VICTIMS = ("driver", "worker", "both")
# A run that is killed between its last statement and the fsync of its result was still in flight.
HANDOVER = 0.1


def calls(folder: Path, kind: str) -> list[tuple[int, float]]:
    log = folder / "calls.log"
    rows = [line.split() for line in log.read_text().splitlines()] if log.exists() else []
    return [(int(row[1]), float(row[2])) for row in rows if len(row) == 3 and row[0] == kind]


def start_build(folder: Path, *options: str) -> psutil.Popen:
    command = [sys.executable, "-m", "surrogate", "build", "study.toml", *options]
    with (folder / "driver.log").open("a") as log:
        return psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)


def await_a_run(folder: Path, driver: psutil.Popen) -> None:
    before, deadline = len(calls(folder, "end")), time.monotonic() + 120
    # The run that ends may be one that an earlier driver started.
    while len(calls(folder, "end")) <= before or not driver.children():
        if driver.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"The build made no run:\n{(folder / 'driver.log').read_text()}")
        time.sleep(0.02)


def done_seeds(folder: Path) -> set[int]:
    """Raises if the store does not open, in our way or xarray's, or holds a wrong value."""
    if not (store := folder / "study.zarr").exists():
        return set()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        views = [xarray.open_zarr(store, chunks=None).load(), sg.load(store).runs]
    for runs in views:
        if (done := runs.status.values == "done").any():
            np.testing.assert_array_equal(runs["sum"][done], (runs.a + runs.b)[done])
            np.testing.assert_array_equal(runs.series[done, 2], runs.seed[done] % 1000)
    return set(runs.seed.values[done].tolist())


def kill_repeatedly(folder: Path, kills: int, seed: int = 0) -> dict[str, int]:
    (folder / "simulator.py").write_text(SIMULATOR)
    (folder / "study.toml").write_text(STUDY)
    rng = random.Random(seed)
    driver, everyone = start_build(folder), set()
    worker_kills, driver_kills, done, lost = [], [], set(), 0
    try:
        for kill in range(kills):
            victim = VICTIMS[kill % len(VICTIMS)]
            if victim == "worker" or kill < len(VICTIMS) or rng.random() < 0.7:
                await_a_run(folder, driver)  # else the kill falls somewhere in the start-up
            time.sleep(rng.uniform(0, 2.5))
            everyone.update(driver.children(recursive=True))
            workers = driver.children(recursive=True)  # with their launcher, keepers and children
            if victim != "driver":
                for worker in workers if victim == "both" else rng.sample(workers, 1):
                    with suppress(psutil.NoSuchProcess):
                        worker.kill()
                worker_kills.append(time.time())
            if victim != "worker":
                driver.kill()
                driver.wait()
                driver_kills.append(time.time())
                now_done = done_seeds(folder)
                lost, done = lost + len(done - now_done), now_done
                driver = start_build(folder)
        await_a_run(folder, driver)
    finally:
        everyone.update(driver.children(recursive=True))
        driver.terminate()
        worker_kills.append(time.time())  # a clean stop ends the runs in flight too
        driver.wait()
    planned = sg.load(folder / "study.zarr").runs.sizes["run"]
    last = start_build(folder, "--budget", str(len({seed for seed, _ in calls(folder, "start")})))
    if last.wait() != 0:
        raise RuntimeError(f"The last build failed:\n{(folder / 'driver.log').read_text()}")

    ends = calls(folder, "end")
    safe = [(s, t) for s, t in ends if not any(abs(k - t) < HANDOVER for k in worker_kills)]
    starts, final = calls(folder, "start"), done_seeds(folder)
    first_start = dict(reversed(starts))
    last_start = dict(starts)
    repeated = [(seed, ended) for seed, ended in safe if last_start[seed] > ended]
    for seed, ended in repeated:
        offset = min((kill - ended for kill in worker_kills + driver_kills), key=abs)
        print(f"Repeated: seed {seed}, with a kill {offset:+.3f} s from its end", file=sys.stderr)
    _, alive = psutil.wait_procs(everyone, timeout=45)
    return {
        "kills": kills,
        "runs planned": planned,
        "runs finished": len({seed for seed, _ in ends}),
        "finished after the driver had died": sum(
            any(first_start[s] == last_start[s] < k < t for k in driver_kills) for s, t in ends
        ),
        "cut short by a kill, and made again": sum(
            count > 1 for count in Counter(seed for seed, _ in starts).values()
        ),
        "lost": lost + len({seed for seed, _ in safe} - final),
        "repeated": len(repeated),
        "recorded as failed": int((sg.load(folder / "study.zarr").runs.status == "failed").sum()),
        "processes left": sum(process.status() != "zombie" for process in alive),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name, count in kill_repeatedly(Path(scratch), options.kills, options.seed).items():
            print(f"{name:40}{count:8}")
