"""What it costs to drive a program, beside OpenTURNS's coupling tools on the same work.

Each run makes a folder, fills in a deck, starts `cp`, and reads the copy as its results. Times are
CPU time with the child's, and the median of five alternating rounds.
"""

import itertools
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import openturns
from openturns import coupling_tools

from surrogate.inputs import Inputs
from surrogate.runs import Request
from surrogate.simulators.base import attempt
from surrogate.simulators.command import Command

COUNTER = itertools.count()


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def milliseconds(ways: dict[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    rounds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(5):
        for name, way in ways.items():
            start = cpu_seconds()
            for _ in range(repeats):
                way()
            rounds[name].append(1000 * (cpu_seconds() - start) / repeats)
    return {name: round(statistics.median(times), 2) for name, times in rounds.items()}


def compare(base: Path, rows: int) -> dict[str, float]:
    """With a table of `rows` rows, or one `name = value` line if that is 0."""
    table = "".join(f"{i},{np.sin(i):.12e}\n" for i in range(1, rows))
    for name, field in (("ours", "{{ x }}"), ("theirs", "@x")):
        (base / name).write_text(f"time,v\n0,{field}\n{table}" if rows else f"v = {field}\n")
    program = Command(["cp", "ours", "out.csv"], "ours", "out.csv", base=base)
    program = program.prepare(Inputs.of({"x": (0, 1)}), base / "runs")

    def ours() -> float:
        outcome = attempt(program, Request(next(COUNTER), np.array([0.5]), {"x": 0.5}, 0))
        return float(outcome.outputs["v"].flat[0])

    def theirs() -> float:
        folder = Path(tempfile.mkdtemp(dir=base))
        coupling_tools.replace(str(base / "theirs"), str(folder / "deck"), ["@x"], [0.5])
        subprocess.run(["cp", "deck", "out.csv"], cwd=folder, check=True)
        if rows:
            return float(openturns.Sample.ImportFromCSVFile(str(folder / "out.csv"), ",")[0, 1])
        return float(coupling_tools.get_value(str(folder / "out.csv"), token="v ="))

    def bare() -> None:
        subprocess.run(["cp", "ours", "copy"], cwd=base, check=True)

    assert ours() == theirs() == 0.5
    ways = {"surrogate": ours, "OpenTURNS": theirs, "starting cp alone": bare}
    return milliseconds(ways, repeats=1 + 40_000 // (rows + 1000))


def main() -> None:
    for rows in (0, 1200, 20_000, 200_000):
        with tempfile.TemporaryDirectory() as base:
            print(f"{rows:>7,} rows, ms a run: {compare(Path(base), rows)}")


if __name__ == "__main__":
    main()
