"""Default builds at their limits: many runs, many inputs, and stopping on a tolerance.

python -m benchmarks.default_builds [large | hidden | tolerance]
"""

import tempfile
from functools import partial
from typing import Any

import numpy as np

import surrogate as sg
from benchmarks.harness import QUIET, peak_megabytes, run_parts, timed
from benchmarks.problems import CORE, HIDDEN, PROBLEMS, UNTOUCHED, Problem, relative_error


def build(problem: Problem, budget: int, **options: Any) -> sg.Result:
    return sg.build(problem.simulator, problem.inputs, budget=budget, **QUIET | options)


def true_error(result: sg.Result, problem: Problem) -> float:
    points, truth = problem.test_set()
    return relative_error(result.predict(points), truth)


def large() -> None:
    """One study, extended twice."""
    print("| Runs | Error | Stated | Seconds for these runs | Peak memory, MB |")
    problem = PROBLEMS["forced_oscillator"]
    with tempfile.TemporaryDirectory() as folder:
        for budget in (2000, 5000, 10_000):
            seconds, result = timed(partial(build, problem, budget, store=f"{folder}/large.zarr"))
            errors = f"{true_error(result, problem):.2g} | {result.error:.2g}"
            print(f"| {budget} | {errors} | {seconds:.0f} | {peak_megabytes():.0f} |", flush=True)


def hidden() -> None:
    seconds, result = timed(partial(build, HIDDEN, 400, tolerance=0.02))
    print(f"{result}\nTrue error {true_error(result, HIDDEN):.2g}, in {seconds:.0f} s.")


def tolerance() -> None:
    overshoots = []
    for seed, wanted in enumerate((0.05, 0.01)):
        for problem in CORE + UNTOUCHED:
            result = build(problem, 128, tolerance=wanted, seed=seed, batch=8)
            if result.stop_reason == "tolerance":
                overshoots.append(true_error(result, problem) / wanted)
                print(problem.name, wanted, result.runs.sizes["run"], f"{overshoots[-1]:.2f}")
    print(f"{np.sum(np.array(overshoots) <= 1.25)} of {len(overshoots)} within 1.25 tolerances")


if __name__ == "__main__":
    run_parts(large, hidden, tolerance)
