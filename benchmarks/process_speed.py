"""The Gaussian process's speed beside scikit-learn and SMT, and default builds at their limits.

python -m benchmarks.process_speed fit|build|large|hidden|tolerance
"""

import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor

import surrogate as sg
from benchmarks.problems import CORE, PROBLEMS, UNTOUCHED, Problem, between, relative_error
from benchmarks.run_peers import kriging, scikit_kernel, standardiser
from surrogate.inputs import Inputs
from surrogate.models.base import FitContext, Observations

AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(50, 2)))[0].T
HIDDEN = Problem(
    "hidden rank 2",
    lambda x: np.sin(2 * x @ AXES[0]) + np.tanh(x @ AXES[1]) * (1 + x @ AXES[0]),
    {f"x{i}": between(-1, 1) for i in range(50)},
)


def timed(work: Callable[..., Any], *arguments: Any, repeats: int = 1) -> tuple[float, Any]:
    start = time.process_time()
    for _ in range(repeats):
        answer = work(*arguments)
    return (time.process_time() - start) / repeats, answer


def build(problem: Problem, budget: int, **options: Any) -> Any:
    quiet = {"executor": "inline", "store": False, "progress": False, "seed": 0}
    return sg.build(problem.simulator, inputs=problem.inputs, budget=budget, **quiet | options)


def true_error(model: Any, problem: Problem) -> float:
    points, truth = problem.test_set()
    return relative_error(model.predict(points), truth)


def fit() -> None:
    print("| Problem | Inputs | Runs | Fit, s | Error | 100,000 points, s | One point, µs |")
    cases = [("Franke1", 100), ("Borehole", 100), ("Piston", 500), ("", 300), ("oscillator", 2000)]
    for name, n in cases:
        problem = PROBLEMS.get(name, HIDDEN)
        inputs, scale, d = Inputs.of(problem.inputs), standardiser(problem), len(problem.inputs)
        x, many = inputs.sobol(n, 0), inputs.sample(100_000, np.random.default_rng(0))
        y, (fresh, truth), repeats = problem.function(x), problem.test_set(), 1 + 400 // n
        data, peer = Observations.of(inputs, x, y), scikit_kernel(d, np.inf)
        sg.GaussianProcess().fit(Observations.of(inputs, x[:50], y[:50]), FitContext())  # imports
        ours, model = timed(sg.GaussianProcess().fit, data, FitContext(), repeats=repeats)
        regressor = GaussianProcessRegressor(peer, normalize_y=True)
        theirs, _ = timed(regressor.fit, scale(x), y, repeats=repeats)
        errors = true_error(model, problem), relative_error(regressor.predict(scale(fresh)), truth)
        blocks = np.split(scale(many), 10)  # all at once would take gigabytes
        bulk = timed(model.predict, many)[0], sum(timed(regressor.predict, b)[0] for b in blocks)
        one = [1e6 * timed(m.predict, many[:1], repeats=1000)[0] for m in (model, regressor)]
        pairs = " | ".join(f"{a:.3g} / {b:.3g}" for a, b in [(ours, theirs), errors, bulk, one])
        print(f"| {problem.name} | {d} | {n} | {pairs} |", flush=True)


def whole_build() -> None:
    print("| Problem | Inputs | Whole build, s | One SMT fit, s |")
    build(CORE[0], 20)  # imports
    for problem in (PROBLEMS[name] for name in ("Franke1", "Ishigami", "OTLCircuit")):
        points, values = problem.test_set(256)
        ours, theirs = (
            timed(lambda p: build(p, 256, batch=8), problem),
            timed(kriging, points, values),
        )
        print(
            f"| {problem.name} | {points.shape[1]} | {ours[0]:.1f} | {theirs[0]:.1f} |", flush=True
        )


def large() -> None:
    """One study, extended twice."""
    print("| Runs | Error | Stated | Seconds for these runs | Peak memory, GB |")
    problem = PROBLEMS["forced_oscillator"]
    with tempfile.TemporaryDirectory() as folder:
        for budget in (2000, 5000, 10_000):
            seconds, result = timed(partial(build, problem, budget, store=f"{folder}/large.zarr"))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            errors = f"{true_error(result, problem):.2g} | {result.error:.2g}"
            print(f"| {budget} | {errors} | {seconds:.0f} | {peak:.1f} |", flush=True)


def hidden() -> None:
    seconds, result = timed(lambda: build(HIDDEN, 400, tolerance=0.02))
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
    warnings.simplefilter("ignore")
    tasks = {"fit": fit, "build": whole_build, "large": large, "hidden": hidden}
    (tasks | {"tolerance": tolerance})[sys.argv[1]]()
