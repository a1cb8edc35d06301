"""How often an optimum's 90% interval holds what a real simulator gives at the returned point.

python -m benchmarks.optima [held_out | tuning]

Each fit is kept in the folder that SURROGATE_BENCHMARK_STORES names, if set, and made only once.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import surrogate as sg
from benchmarks.harness import QUIET, run_parts
from benchmarks.problems import Problem
from benchmarks.real_simulators import PROBLEMS

#: The interval's constants were chosen on the first six, and its figures come from the others.
TUNING = ["regulator", "amplifier", "stepped_beam", "coating", "epidemic", "suspension"]
HELD_OUT = ["gate_delay", "dipole", "arch", "nitric_oxide", "grid_voltage", "batch_reactor"]
#: The kind of fit, its runs and its seed.
FITS = [("default", runs, seed) for runs in (30, 60, 120) for seed in (0, 1)]
FITS += [(kind, runs, 0) for kind in ("polynomial", "table") for runs in (40, 100)]


def fitted(problem: Problem, kind: str, runs: int, seed: int, folder: str) -> sg.Result:
    store = Path(folder, f"{problem.name}-{kind}-{runs}-{seed}.zarr")
    if store.exists() and (result := sg.load(store)).stop_reason != "interrupted":
        return result
    if kind == "table":
        x = problem.from_unit_cube(np.random.default_rng(runs).random((runs, len(problem.inputs))))
        return sg.fit(x, problem.inputs, problem.function(x), store=store, seed=seed, quiet=True)
    options = QUIET | {"store": store, "model": "auto" if kind == "default" else kind}
    return sg.build(problem.simulator, problem.inputs, budget=runs, seed=seed, **options)


def cases(problem: Problem, folder: str) -> Iterator[dict[str, object]]:
    for kind, runs, seed in FITS:
        result = fitted(problem, kind, runs, seed, folder)
        output = result.statistics().response.output
        for sign, best in ((1, result.minimize()), (-1, result.maximize())):
            value, truth = best.value, problem.simulator(**best.point)
            low, high = result.interval(best.point, level=0.9)
            yield {
                "problem": problem.name,
                "fit": f"{kind}, {runs:3} runs",
                "holds": value.low <= truth <= value.high,
                "plain holds": low[0] <= truth <= high[0],
                "beats the runs": sign * truth <= np.nanmin(sign * result.runs["y"].values),
                "width": (value.high - value.low) / output.sd,
                "plain width": (high[0] - low[0]) / output.sd,
                "miss": abs(truth - value) / output.sd,
            }


def measure(names: list[str]) -> None:
    """Shares, and medians in the output's standard deviations. "Plain" is `result.interval`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = os.environ.get("SURROGATE_BENCHMARK_STORES", scratch)
        table = pd.DataFrame([case for name in names for case in cases(PROBLEMS[name], folder)])
    summary = {"problem": "count"} | dict.fromkeys(table.columns[2:5], "mean")
    summary |= dict.fromkeys(table.columns[5:], "median")
    for groups in (table["fit"], table["problem"], ["all"] * len(table)):
        print(table.groupby(np.array(groups)).agg(summary).round(2).to_string(), end="\n\n")


def held_out() -> None:
    measure(HELD_OUT)


def tuning() -> None:
    measure(TUNING)


if __name__ == "__main__":
    run_parts(held_out, tuning)
