"""The Gaussian process's speed beside scikit-learn and SMT, in CPU seconds.

python -m benchmarks.process_speed [fit | survey | whole_build]
"""

import multiprocessing
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor

import surrogate as sg
from benchmarks.harness import QUIET, least_time, run_parts, timed
from benchmarks.peers import kriging, scikit_kernel, sobol_points, standardiser
from benchmarks.problems import HIDDEN, PROBLEMS, Problem, relative_error

CASES = [
    ("Franke1", 100),
    ("Borehole", 100),
    ("Welch20D", 100),
    (HIDDEN.name, 300),
    ("Piston", 500),
    ("predator_prey", 1000),
    ("oscillator", 2000),
]
PATIENCE = 90  # seconds, after which a fit by SMT is stopped


@dataclass
class Measured:
    fit: float
    error: float
    many_points: float = np.nan
    one_point: float = np.nan


def ours(problem: Problem, x, y):
    table = dict(zip(problem.inputs, x.T, strict=True), y=y)
    fit = partial(sg.fit, table, problem.inputs, ["y"], model="gaussian-process", quiet=True)
    return fit, lambda fitted: fitted.predict, lambda points: points


def scikit_learn(problem: Problem, x, y):
    scale, kernel = standardiser(problem), scikit_kernel(x.shape[1], np.inf)
    fit = partial(GaussianProcessRegressor(kernel, normalize_y=True).fit, scale(x), y)
    return fit, lambda fitted: fitted.predict, scale


def smt(problem: Problem, x, y):
    scale = standardiser(problem)
    return partial(kriging, scale(x), y), lambda fitted: fitted.predict_values, scale


def measure(tool, name: str, runs: int, predictions: bool = False) -> Measured:
    """A tool gives its fit, that fit's way to predict, and the points in the form that it takes."""
    problem = PROBLEMS.get(name, HIDDEN)
    x, (fresh, truth) = sobol_points(problem, runs, 0), problem.test_set()
    fit, predictor, prepare = tool(problem, x, problem.function(x))
    seconds, fitted = min((timed(fit) for _ in range(3 if runs <= 100 else 1)), key=lambda t: t[0])
    predict = predictor(fitted)
    measured = Measured(seconds, relative_error(np.ravel(predict(prepare(fresh))), truth))
    if predictions:
        many = prepare(problem.from_unit_cube(np.random.default_rng(0).random((10**5, x.shape[1]))))
        # All at once would take the peers gigabytes.
        measured.many_points = sum(timed(predict, block)[0] for block in np.split(many, 20))
        measured.one_point = 1e6 * least_time(partial(predict, many[:1]), calls=300)
    return measured


def fit() -> None:
    print("Ours / scikit-learn / SMT")
    print("| Problem | Inputs | Runs | Fit, s | Error | 100,000 points, s | One point, µs |")
    for name, runs in CASES:
        measure(ours, name, 50)  # imports
        rows = [measure(tool, name, runs, True) for tool in (ours, scikit_learn)]
        with multiprocessing.Pool(1) as pool:
            try:
                rows.append(pool.apply_async(measure, (smt, name, runs, True)).get(PATIENCE))
            except multiprocessing.TimeoutError:
                print(f"SMT was stopped after {PATIENCE} s.")
        cells = [" / ".join(f"{vars(row)[key]:.3g}" for row in rows) for key in vars(rows[0])]
        inputs = len(PROBLEMS.get(name, HIDDEN).inputs)
        print(f"| {name} | {inputs} | {runs} | {' | '.join(cells)} |", flush=True)


def survey() -> None:
    """Fits to every problem, beside scikit-learn's."""
    print("| Runs | Speed | Error | Twice as fast | Error over 1.1 times theirs |")
    measure(ours, "Franke1", 50)
    for runs in (100, 300, 600):
        pairs = [[measure(tool, name, runs) for tool in (ours, scikit_learn)] for name in PROBLEMS]
        speed, error = np.transpose([(b.fit / a.fit, a.error / b.error) for a, b in pairs])
        means = " | ".join(f"{np.exp(np.mean(np.log(r))):.2f}" for r in (speed, error))
        counts = f"{np.sum(speed >= 2)} of {len(pairs)} | {np.sum(error > 1.1)}, worst"
        print(f"| {runs} | {means} | {counts} {error.max():.2f} |", flush=True)
        print(f"Where under twice as fast, the errors are {np.sort(error[speed < 2]).round(2)}.")


def whole_build() -> None:
    print("| Problem | Inputs | Whole build, s | One SMT fit, s |")
    for name in ("Franke1", "surface_reaction", "Ishigami", "OTLCircuit"):
        problem = PROBLEMS[name]
        build = partial(sg.build, problem.simulator, problem.inputs, batch=8, **QUIET)
        build(budget=20)  # imports
        points, values = problem.test_set(256)
        times = timed(partial(build, budget=256))[0], timed(kriging, points, values)[0]
        print(f"| {name} | {points.shape[1]} | {times[0]:.1f} | {times[1]:.1f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(fit, survey, whole_build)
