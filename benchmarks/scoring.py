"""One default build's true error, and the runs that the best peer needs to match it."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import surrogate as sg
from benchmarks.harness import QUIET, timed
from benchmarks.problems import Array, Problem, relative_error

SOLVED = 1e-4  # errors below this are not compared
LARGEST_RATIO = 8  # so that one easy problem cannot carry the score
Row = dict[str, Any]


def measure_build(
    problem: Problem, simulator: Callable[..., float], budget: int, batch: int, seed: int
) -> Row:
    """The seconds are CPU time, apart from the simulator's."""
    simulated = []

    def run(**point: float) -> float:
        seconds, value = timed(lambda: simulator(**point))
        simulated.append(seconds)
        return value

    start = time.process_time()
    result = sg.build(run, problem.inputs, budget=budget, batch=batch, seed=seed, **QUIET)
    seconds = time.process_time() - start - sum(simulated)
    if result.stop_reason == "interrupted":
        raise SystemExit("Interrupted.")
    if len(simulated) > budget:
        raise SystemExit(f"{problem.name} took {len(simulated)} runs, on a budget of {budget}.")
    points, truth = problem.test_set()
    low, high = result.interval(points)
    covered, twentieth = ((low <= truth) & (truth <= high))[np.argsort(truth)], len(truth) // 20
    return {
        "runs": budget,
        "error": relative_error(result.predict(points), truth),
        "claimed": result.error,
        "coverage": covered.mean(),
        "bottom": covered[:twentieth].mean(),
        "top": covered[-twentieth:].mean(),
        "seconds": seconds,
    }


def best_peer(peers: pd.DataFrame) -> tuple[Array, Array]:
    """Runs and least median error, never rising, extended by one doubling at each end."""
    best = peers.groupby(["runs", "tool"]).error.median().groupby("runs").min().cummin()
    runs, errors = best.index.to_numpy(float), best.to_numpy()
    before, beyond = errors[0] ** 2 / errors[1], errors[-1] * np.sqrt(errors[-1] / errors[-3])
    return np.r_[runs[0] / 2, runs, 2 * runs[-1]], np.r_[before, errors, beyond]


def ratios(builds: pd.DataFrame, peers: pd.DataFrame) -> pd.DataFrame:
    """The best peer's runs at our median error, over ours: a row a problem, a column a budget."""
    cells = {}
    for name, rows in builds.groupby("problem", sort=False):
        runs, errors = best_peer(peers[peers.problem == name])
        ours = rows.groupby("runs").error.median()
        needed = np.exp(np.interp(-np.log(ours), -np.log(errors), np.log(runs)))
        ratio = pd.Series(np.minimum(needed / ours.index, LARGEST_RATIO), ours.index)
        cells[name] = ratio[np.interp(ours.index, runs, errors) >= SOLVED]
    return pd.DataFrame(cells).T


def geometric_mean(cells: Any) -> Any:
    """Of a series, or of each column of a table, without its gaps."""
    return np.exp(np.log(cells).mean())
